-- An owner's reservations, by their key or their biz_no.
SELECT reservation_id, state FROM stockade.reservations
-- The primary key is kept out of a search by biz_no: for an owner that the statistics do not know
-- yet, the planner would walk all of its reservations.
WHERE CASE WHEN $biz_no <> '' THEN owner_id || '' = $owner ELSE owner_id = $owner END
  AND reservation_id > $after
  AND ($granted_warehouses IS NULL OR warehouse_id = ANY ($granted_warehouses)) AND ($warehouse IS NULL OR warehouse_id = $warehouse)
  AND ($biz_no IS NULL OR biz_no = $biz_no) AND ($state IS NULL OR status = $state)
  -- An id cannot hold an unescaped quote, so this text occurs only as a line's SKU.
  AND ($sku IS NULL OR strpos(state, '"sku_id":' || to_json($sku)::text) > 0)
ORDER BY reservation_id LIMIT $limit
