-- Removes the oldest commits' answers from before $1, about 2 MiB at a time, and counts one for each
-- commit and each KiB. A request that made a change stays, as the ledger's index.
WITH oldest AS (
    SELECT ctid, commit_no, octet_length(bodies) AS size FROM stockade.answers
    WHERE create_time < $1 AND commit_no = ANY (ARRAY(SELECT commit_no FROM stockade.answers ORDER BY commit_no LIMIT 500))
    FOR UPDATE SKIP LOCKED
), taken AS (
    DELETE FROM stockade.answers WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (SELECT ctid, sum(size) OVER (ORDER BY commit_no) - size AS earlier FROM oldest) sized
        WHERE earlier < 2 << 20))
    RETURNING commit_no, idle_owner_ids, idle_request_ids
), gone AS (
    DELETE FROM stockade.requests WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM stockade.requests r
                WHERE (owner_id, request_id, r.commit_no) = (k.owner, k.request, taken.commit_no))
        FROM taken, unnest(idle_owner_ids, idle_request_ids) k (owner, request)))
)
SELECT count(*) + coalesce(sum(size), 0)::bigint / 1024 FROM oldest
