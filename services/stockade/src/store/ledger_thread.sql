-- An owner's changes by request id ($3) or biz_no ($4), in the order of making, after ($5, $6, $7).
-- Nested loops keep the requests' order, so only as much of the ledger is read as the page takes.
SELECT l.owner_id, l.warehouse_id, l.sku_id, split_part(l.changes, E'\n', (made.version - l.first_version + 1)::int),
       r.commit_no, r.answer_start, made.n
FROM (SELECT * FROM stockade.requests
      WHERE owner_id = $1 AND ($3::text IS NULL OR request_id = $3) AND ($4::text IS NULL OR biz_no = $4)
        AND commit_no >= $5 AND (commit_no, answer_start) >= ($5, $6)
      ORDER BY commit_no, answer_start) r,
     LATERAL (SELECT * FROM unnest(r.item_nos, r.versions) WITH ORDINALITY all_made (item_no, version, n)
              WHERE (r.commit_no, r.answer_start, n) > ($5, $6, $7) OFFSET 0) made,
     LATERAL (SELECT * FROM stockade.ledger WHERE item_no = made.item_no AND first_version <= made.version
              ORDER BY first_version DESC LIMIT 1) l
WHERE $2::text[] IS NULL OR l.warehouse_id = ANY ($2)
LIMIT $8
