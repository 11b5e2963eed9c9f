# A warehouse for `stockade warehouse put`. A location belongs to the zone that has its longest prefix.
name: East
zones:
  - zone_id: pick faces
    location_prefixes: [A-, B-]
    use: pick
    sequence: 1
  - zone_id: racking
    location_prefixes: [R-]
    use: reserve
    sequence: 2
  - zone_id: goods on the move
    location_prefixes: [DOCK-, TOTE-, PACK-]
    use: not_for_sale
