//! Layout files and imports, as people would give them to the commands.

use super::*;
use crate::cli::{assert_says, cli};

#[tokio::test]
async fn a_layout_is_loaded_for_several_owners_however_it_was_saved() {
    let (stack, a) = one_replica().await;
    let folder = temp_folder();
    let put = async |bytes: &[u8]| {
        let file = folder.path().join("layout");
        std::fs::write(&file, bytes).unwrap();
        cli(&a, &format!("warehouse put {} --owner acme --owner globex", file.display())).await
    };
    let yaml = "zones:\r\n  - {zone_id: 1, location_prefixes: [01, 仓], use: Not for sale}\r\n";
    let utf16: Vec<_> =
        format!("\u{FEFF}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = "\u{FEFF}{\"zones\": [{\"zone_id\": \"1\", \"location_prefixes\": [\"01\", \"仓\"], \"use\": \"ZONE_USE_NOT_FOR_SALE\"}]}";
    for bytes in [yaml.as_bytes(), &utf16, json.as_bytes()] {
        assert_says(&put(bytes).await.success(), &["acme east", "globex east"]);
        assert_says(
            &cli(&a, "warehouse get --owner globex").await.success(),
            &["1 not for sale 0 01*, 仓*"],
        );
    }

    let before = facts(&stack).await;
    for (text, cause) in [
        ("", "zones"),
        ("zone: []", "unknown field `zone`"),
        (
            "zones: [{zone_id: a, location_prefixes: [A], use: dock}]",
            "pick, reserve or not_for_sale",
        ),
        ("zones: [{zone_id: a, location_prefixes: [], use: pick}]", "zones[0].location_prefixes"),
        ("warehouse_id: west\nzones: []", "the file is of warehouse west"),
    ] {
        assert_says(&put(text.as_bytes()).await.failure(), &[cause]);
    }
    assert_eq!(facts(&stack).await, before);
    stack.finish().await;
}

#[tokio::test]
async fn an_import_reports_the_rows_that_the_floor_would_refuse_and_changes_nothing() {
    let (stack, a) = one_replica().await;
    a.send(layout(&[("A", ZoneUse::Pick)])).await.unwrap();
    a.send(put_product("CUP").with(|r| r.whole_units = true)).await.unwrap();
    let (folder, before) = (temp_folder(), facts(&stack).await);
    let file = folder.path().join("stock.csv");
    std::fs::write(
        &file,
        "sku,qty,location\nTEA,1.5,A-1\nMUG,1,B-1\nCUP,0.5,A-2\nJ\u{200D},1,A-3\n",
    )
    .unwrap();
    let ran = cli(&a, &format!("import {}", file.display())).await;
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert_says(&said, &["in no zone", "whole units", "U+200D"]);
    assert!(!said.contains("TEA"), "{said}");
    assert_eq!(facts(&stack).await, before);
    stack.finish().await;
}
