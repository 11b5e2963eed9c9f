-- An owner's reservations, by their key or their biz_no.
SELECT reservation_id, state FROM stockade.reservations r
-- The primary key is kept out of a search by biz_no: for an owner that the statistics do not know
-- yet, the planner would walk all of its reservations.
WHERE CASE WHEN $biz_no <> '' THEN owner_id || '' = $owner ELSE owner_id = $owner END
  AND reservation_id > $after
