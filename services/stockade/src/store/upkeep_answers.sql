-- Removes the oldest commits' answers from before $1, about 5,000 at a time, and counts them.
WITH oldest AS (
    SELECT ctid, create_time, cardinality(request_ids) AS size FROM stockade.answer_groups
    WHERE create_time < $1 ORDER BY create_time LIMIT 500 FOR UPDATE SKIP LOCKED
), taken AS (
    DELETE FROM stockade.answer_groups WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (SELECT ctid, sum(size) OVER (ORDER BY create_time ROWS UNBOUNDED PRECEDING) - size AS earlier
                          FROM oldest) sized
        WHERE earlier < 5000))
    RETURNING owner_ids, request_ids
), gone AS (
    DELETE FROM stockade.answers WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM stockade.answers WHERE (owner_id, request_id) = (k.owner, k.request))
        FROM taken, unnest(owner_ids, request_ids) k (owner, request)))
    RETURNING 1
)
SELECT count(*) FROM gone
