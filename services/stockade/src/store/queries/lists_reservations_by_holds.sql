-- An owner's reservations, by a SKU or by being active.
SELECT r.reservation_id, r.state
FROM (
    SELECT DISTINCT reservation_id FROM (
        (SELECT reservation_id FROM stockade.holds_of($owner, $sku), unnest(reservation_ids) reservation_id
         WHERE coalesce($state, 'active') = 'active' AND reservation_id > $after AND ($warehouse IS NULL OR warehouse_id = $warehouse)
         ORDER BY 1)
        UNION ALL
        (SELECT reservation_id FROM stockade.past_holds
         WHERE $state IS DISTINCT FROM 'active' AND owner_id = $owner AND sku_id = $sku AND reservation_id > $after
         ORDER BY 1)
    ) both_kinds ORDER BY 1
) found,
LATERAL (SELECT * FROM stockade.reservations WHERE (owner_id, reservation_id) = ($owner, found.reservation_id) LIMIT 1) r
WHERE ($granted_warehouses IS NULL OR r.warehouse_id = ANY ($granted_warehouses)) AND ($warehouse IS NULL OR r.warehouse_id = $warehouse)
  AND ($biz_no IS NULL OR r.biz_no = $biz_no) AND ($state IS NULL OR r.status = $state)
ORDER BY found.reservation_id LIMIT $limit
