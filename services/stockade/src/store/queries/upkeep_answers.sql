-- Removes the oldest commits' answers from before $cutoff, about 2 MiB at a time, and counts their
-- commits and KiB. A request that made a change stays, as the ledger's index.
WITH oldest AS (
    SELECT ctid, create_time, sum(octet_length(bodies)) OVER (ORDER BY commit_no) - octet_length(bodies) AS earlier
    FROM (SELECT ctid, * FROM stockade.answers ORDER BY commit_no LIMIT 500) first
), taken AS (
    DELETE FROM stockade.answers WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM stockade.answers
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM oldest WHERE create_time < $cutoff AND earlier < 2 << 20))
        FOR UPDATE SKIP LOCKED))
    RETURNING commit_no, idle_owner_ids, idle_request_ids, octet_length(bodies) AS size
), gone AS (
    DELETE FROM stockade.requests WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM stockade.requests r
                WHERE (owner_id, request_id, r.commit_no) = (k.owner, k.request, taken.commit_no))
        FROM taken, unnest(idle_owner_ids, idle_request_ids) k (owner, request)))
)
SELECT count(*) + coalesce(sum(size), 0)::bigint / 1024 FROM taken
