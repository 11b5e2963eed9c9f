-- Whether a reservation `r` passes the filters of a list.
  AND ($biz_no IS NULL OR r.biz_no = $biz_no)
  AND CASE WHEN r.warehouse_id = '' AND (coalesce($warehouse, $sku) IS NOT NULL OR $granted_warehouses IS NOT NULL OR $waiting_only)
           THEN stockade.parts_match(r.state, r.status, $granted_warehouses, $warehouse, $sku, $state, $waiting_only)
           ELSE ($granted_warehouses IS NULL OR r.warehouse_id = ANY ($granted_warehouses))
            AND ($warehouse IS NULL OR r.warehouse_id = $warehouse) AND ($state IS NULL OR r.status = $state)
            -- An id cannot hold an unescaped quote, so these texts occur only as a line's fields.
            AND ($sku IS NULL OR strpos(r.state, '"sku_id":' || to_json($sku)::text) > 0)
            AND (NOT $waiting_only OR strpos(r.state, '"lost":') + strpos(r.state, '"backordered":') > 0
                 AND ($sku IS NULL OR stockade.parts_match(r.state, r.status, NULL, NULL, $sku, NULL, true))) END
