-- An owner's reservations, by a SKU, by being active or by waiting.
SELECT r.reservation_id, r.state
FROM (
    SELECT DISTINCT reservation_id FROM (
        (SELECT reservation_ids[1] AS reservation_id FROM stockade.holds
         WHERE $waiting_only AND waiting IS NOT NULL AND owner_id = $owner AND reservation_ids[1] > $after
           AND ($sku IS NULL OR sku_id = $sku) AND ($warehouse IS NULL OR warehouse_id = $warehouse)
         ORDER BY 1)
        UNION ALL
        -- To a token for some warehouses, an active reservation is closed once its parts there are.
        (SELECT reservation_id FROM stockade.holds_of($owner, $sku), unnest(reservation_ids) reservation_id
         WHERE NOT $waiting_only AND (coalesce($state, 'active') = 'active' OR $granted_warehouses IS NOT NULL)
           AND reservation_id > $after AND ($warehouse IS NULL OR warehouse_id = $warehouse)
         ORDER BY 1)
        UNION ALL
        (SELECT reservation_id FROM stockade.past_holds
         WHERE NOT $waiting_only AND $state IS DISTINCT FROM 'active' AND owner_id = $owner AND sku_id = $sku AND reservation_id > $after
         ORDER BY 1)
    ) all_kinds ORDER BY 1
) found,
LATERAL (SELECT * FROM stockade.reservations WHERE (owner_id, reservation_id) = ($owner, found.reservation_id) LIMIT 1) r
WHERE true
