-- An owner's changes by request id ($3) or biz_no ($4), in the order of making, after ($5, $6, $7).
-- The numbers are put in order first, so only as much of the ledger is read as the page takes.
SELECT l.owner_id, l.warehouse_id, l.sku_id, split_part(l.changes, E'\n', (made.version - l.first_version + 1)::int),
       made.commit_no, made.answer_start, made.n
FROM (SELECT r.commit_no, r.answer_start, c.*
      FROM stockade.requests r, unnest(r.item_nos, r.versions) WITH ORDINALITY c (item_no, version, n)
      WHERE r.owner_id = $1 AND ($3::text IS NULL OR r.request_id = $3) AND ($4::text IS NULL OR r.biz_no = $4)
        AND (r.commit_no, r.answer_start) >= ($5, $6) AND (r.commit_no, r.answer_start, c.n) > ($5, $6, $7)
      ORDER BY r.commit_no, r.answer_start, c.n) made,
     LATERAL (SELECT * FROM stockade.runs(made.item_no, made.version, made.version) LIMIT 1) l
WHERE $2::text[] IS NULL OR l.warehouse_id = ANY ($2)
ORDER BY made.commit_no, made.answer_start, made.n LIMIT $8
