-- A page of an owner's changes by request id or by biz_no, in the order in which they were made.
-- The numbers are put in order first, so only as much of the ledger is read as the page takes.
SELECT l.owner_id, l.warehouse_id, l.sku_id, split_part(l.changes, E'\n', (made.version - l.first_version + 1)::int),
       made.commit_no, made.answer_start, made.n
FROM (SELECT r.commit_no, r.answer_start, c.*
      FROM stockade.requests r, unnest(r.item_nos, r.versions) WITH ORDINALITY c (item_no, version, n)
      WHERE r.owner_id = $owner AND ($request_id IS NULL OR r.request_id = $request_id) AND ($biz_no IS NULL OR r.biz_no = $biz_no)
        AND (r.commit_no, r.answer_start) >= ($after_commit, $after_request) AND (r.commit_no, r.answer_start, c.n) > ($after_commit, $after_request, $after_change)
      ORDER BY r.commit_no, r.answer_start, c.n) made,
     LATERAL (SELECT * FROM stockade.runs(made.item_no, made.version, made.version) LIMIT 1) l
WHERE $granted_warehouses IS NULL OR l.warehouse_id = ANY ($granted_warehouses)
ORDER BY made.commit_no, made.answer_start, made.n LIMIT $limit
