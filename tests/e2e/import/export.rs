//! Export's output is safe to open, and imports again unchanged.

use stockade_tests::harness::*;

use super::Site;
use crate::cli::{cli, command};

#[tokio::test]
async fn an_export_holds_no_formula_and_imports_again_unchanged() {
    let site = Site::start().await;
    let ids = [
        "=1+1", "'=1+1", "+86", "-5", "@SUM(A1)", "a;=B1", "'plain", "007", "a,\"b\"", "螺丝",
        "Total", "1.2E+12",
    ];
    for id in ids {
        let mut receipt = receive_at(id, id, id, "1.234");
        receipt.lines[0].expire_time = Some("9999-12-31T00:00:00.5Z".parse().unwrap());
        site.replica.send(receipt).await.unwrap();
    }
    let path = site.new_path();

    run(command(&site.replica, "export --bom").arg(&path)).await.success();

    let file = std::fs::read_to_string(&path).unwrap();
    for cell in file.split(['\n', ',', ';']) {
        assert!(!cell.trim_start_matches('"').starts_with(['=', '+', '-', '@']), "{file}");
    }
    site.applies(&file, "", 0, ids.len()).await;
    site.applies(&file, "--warehouse west", ids.len(), 0).await;
    let again = cli(&site.replica, "export --warehouse west").await.success();
    assert_eq!(format!("\u{feff}{again}"), file);

    run(command(&site.replica, "export --warehouse \" padded\"").arg(&path)).await.failure();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), file);
    site.finish().await;
}
