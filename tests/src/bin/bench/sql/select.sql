-- One row by its primary key.
\set sku random(1, :skus)
SELECT * FROM plain.balance
WHERE owner_id = 1 AND warehouse_id = 1 AND location_id = 1 AND sku_id = :sku AND batch_no = '';
