-- Reads only what any role may see: its own sessions in full, and that other sessions exist.
WITH sessions AS MATERIALIZED (SELECT * FROM pg_stat_activity),
receivers AS MATERIALIZED (
    SELECT s.datid IS NULL AS is_physical FROM pg_stat_replication r JOIN sessions s USING (pid)
    WHERE r.application_name <> 'pg_basebackup')
SELECT current_setting('fsync')::boolean AS has_fsync,
       current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') <> 'local'
           AS is_synchronous,
       (SELECT count(*) FROM receivers WHERE is_physical) AS standbys,
       EXISTS (SELECT FROM receivers) AS has_receiver,
       ARRAY(SELECT backend_xid::text FROM sessions WHERE wait_event = 'SyncRep' AND backend_xid IS NOT NULL) AS waiting,
       ARRAY(SELECT pid FROM sessions
             WHERE pid = ANY ($abandoned) AND pid <> pg_backend_pid() AND (state = 'active' OR wait_event = 'SyncRep')) AS lingering
WHERE stockade.require_writable()
