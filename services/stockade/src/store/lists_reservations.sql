-- An owner's reservations, by their key or their biz_no.
SELECT reservation_id, state FROM stockade.reservations
-- The primary key is kept out of a search by biz_no: for an owner that the statistics do not know
-- yet, the planner would walk all of its reservations.
WHERE CASE WHEN $5::text <> '' THEN owner_id || '' = $1 ELSE owner_id = $1 END
  AND reservation_id > $2
  AND ($3::text[] IS NULL OR warehouse_id = ANY ($3)) AND ($4::text IS NULL OR warehouse_id = $4)
  AND ($5::text IS NULL OR biz_no = $5) AND ($7::text IS NULL OR status = $7)
  -- An id cannot hold an unescaped quote, so this text occurs only as a line's SKU.
  AND ($6::text IS NULL OR strpos(state, '"sku_id":' || to_json($6::text)::text) > 0)
ORDER BY reservation_id LIMIT $8
