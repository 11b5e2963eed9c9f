-- An owner's reservations, by a SKU or by being active. The arguments are lists_reservations.sql's.
SELECT r.reservation_id, r.state
FROM (
    SELECT DISTINCT reservation_id FROM (
        (SELECT reservation_id FROM stockade.holds_of($1, $6), unnest(reservation_ids) reservation_id
         WHERE coalesce($7::text, 'active') = 'active' AND reservation_id > $2 AND ($4::text IS NULL OR warehouse_id = $4)
         ORDER BY 1)
        UNION ALL
        (SELECT reservation_id FROM stockade.past_holds
         WHERE $7 IS DISTINCT FROM 'active' AND owner_id = $1 AND sku_id = $6 AND reservation_id > $2
         ORDER BY 1)
    ) both_kinds ORDER BY 1
) found,
LATERAL (SELECT * FROM stockade.reservations WHERE (owner_id, reservation_id) = ($1, found.reservation_id) LIMIT 1) r
WHERE ($3::text[] IS NULL OR r.warehouse_id = ANY ($3)) AND ($4 IS NULL OR r.warehouse_id = $4)
  AND ($5::text IS NULL OR r.biz_no = $5) AND ($7 IS NULL OR r.status = $7)
ORDER BY found.reservation_id LIMIT $8
