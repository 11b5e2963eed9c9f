//! The right value for each way of saving a file, and seeded runs on arbitrary input.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{date::Order, number::Mark, *};

fn read_with(bytes: &[u8], dialect: &Dialect) -> anyhow::Result<Vec<Result<Row, Problem>>> {
    let mut sheet = Sheet::open(bytes, dialect, "acme", "east")?;
    std::iter::from_fn(|| sheet.next_row().transpose()).collect()
}

/// Each row as `line: sku|quantity|location|batch|expiry`, or as `line! problem`.
fn lines(bytes: impl AsRef<[u8]>, dialect: &Dialect) -> Vec<String> {
    let describe = |row: Result<Row, Problem>| match row {
        Ok(Row {
            sku,
            place: Place { location_id: location, batch_no: batch },
            line,
            quantity,
            expiry,
        }) => {
            format!(
                "{line}: {sku}|{quantity}|{location}|{batch}|{}",
                expiry.map_or_default(date::format)
            )
        }
        Err(Problem { line, message }) => format!("{line}! {message}"),
    };
    read_with(bytes.as_ref(), dialect).unwrap().into_iter().map(describe).collect()
}

fn plain(bytes: impl AsRef<[u8]>) -> Vec<String> {
    lines(bytes, &Dialect::default())
}

#[track_caller]
fn assert_starts(found: &[String], expected: &[&str]) {
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found:?} does not start with {expected:?}");
    }
}

#[test]
fn saved_forms_read_like_the_clean_file() {
    let clean = "sku_id,quantity,location_id\n007,12.5,一号库\nB,3,\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect()
    };
    let forms: [Vec<u8>; 13] = [
        clean.into(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace(',', ";").replace('.', ",").into(),
        clean.replace(',', "\t").into(),
        clean.replace('\n', ",,\n").into(),
        "Location,QTY,Name,SKU ID\n一号库,12.50,\"a, b\",007\n,3,,B\n,,,\n\n".into(),
        " sku_id , quantity , location_id\n \"007\" , 12.5\u{a0},\u{3000}一号库\n B,3".into(),
        "sku_id,quantity,location_id,warehouse_id\n=\"007\",12.5,一号库,east\nB,+3\n".into(),
    ];
    for form in forms {
        assert_eq!(
            plain(&form),
            ["2: 007|12.5|一号库||", "3: B|3|||"],
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn lines_are_those_of_an_editor() {
    let file = "Stock, March\n\nsku_id,quantity,note\n\n\nA,1,\"two\nlines\"\n,,\n\nB,x\nC,3";
    for end in ["\n", "\r\n", "\r"] {
        assert_starts(
            &plain(file.replace('\n', end)),
            &["6: A|1", "10! quantity \"x\" is not", "11: C|3"],
        );
    }
}

#[test]
fn another_encoding_needs_its_name() {
    let file = encoding_rs::GBK.encode("sku_id,quantity\n螺丝,1\n").0;
    assert_starts(
        &plain(&file),
        &["2! is not UTF-8; name the file's encoding, as in --encoding gbk"],
    );
    let gbk = Dialect { encoding: Some(encoding_rs::GBK), ..Dialect::default() };
    assert_eq!(lines(&file, &gbk), ["2: 螺丝|1|||"]);
    assert_eq!(lines("\u{feff}sku_id,quantity\n螺丝,1\n", &gbk), ["2: 螺丝|1|||"]);
    assert_starts(&lines(b"sku_id,quantity\nA\xff,1\n", &gbk), &["2! is not valid GBK"]);
}

#[test]
fn a_file_without_a_usable_header_is_refused() {
    for (file, cause) in [
        ("", "the file is empty"),
        ("A,1\nB,2\n", "no header names the columns"),
        ("sku_id,amount\nA,1\n", "starts with \"sku_id,amount\""),
        ("PK\x03\x04\0\0", "save a workbook as CSV"),
        ("Title\nsku_id,qty,quantity\n", "line 2: columns 2 and 3 are both quantity"),
        ("sku_id,quantity,locaton_id\n", "\"locaton_id\" may mean location_id"),
    ] {
        let error = read_with(file.as_bytes(), &Dialect::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn bad_rows_name_their_cause() {
    for (rows, expected) in [
        (",-1", "2! sku_id is required. quantity \"-1\" is negative"),
        ("A,", "2! quantity is required"),
        ("A,0.00001", "2! quantity \"0.00001\" has more than 4 decimals"),
        ("A,1,east,x,800", "2! has 5 cells, but the header has 4"),
        ("A,1,west", "2! warehouse_id \"west\" is not the --warehouse"),
        ("A,1,,\"12 inch\nB,2", "2! opens a quote"),
        ("A,1,,\"12 inch\nB,2,,\"x", "2! opens a quote"),
        ("A\u{1b},1", "2! sku_id \"A\u{1b}\" contains a control character"),
        ("6.90123E+12,1", "2! sku_id \"6.90123E+12\" looks like a long number"),
        ("Total,1", "2! sku_id \"Total\" looks like a row of totals"),
        ("#N/A,1", "2! sku_id \"#N/A\" looks like a formula that failed"),
    ] {
        assert_starts(&plain(format!("sku_id,quantity,warehouse_id,note\n{rows}\n")), &[expected]);
    }
}

#[test]
fn a_quantity_is_read_only_if_it_has_one_meaning() {
    for (text, stated, expected) in [
        ("1,800", None, None),
        ("1.800", None, None),
        ("1,800", Some(Mark::Point), Some("1800")),
        ("1,800", Some(Mark::Comma), Some("1.8")),
        ("1.800", Some(Mark::Comma), Some("1800")),
        ("1.5", Some(Mark::Comma), None),
        ("1,5", Some(Mark::Point), None),
        ("0,125", None, Some("0.125")),
        ("1234,567", None, Some("1234.567")),
        ("1,234.5", None, Some("1234.5")),
        ("1.234,5", None, Some("1234.5")),
        ("1,234,567", None, Some("1234567")),
        ("12,34,567", None, Some("1234567")),
        ("1\u{202f}800", None, Some("1800")),
        ("1'800.5", None, Some("1800.5")),
        (".5", None, Some("0.5")),
        ("1 2", None, None),
        ("1.20E+02", None, Some("120")),
        ("3,65E+01", None, Some("36.5")),
        ("5e-04", None, Some("0.0005")),
        ("1.23E+04", None, None),
        ("１２．５", None, Some("12.5")),
        (".", None, None),
    ] {
        let mut numbers = Numbers::new(stated, false);
        let found = numbers
            .parse(text, 2)
            .ok()
            .filter(|_| numbers.take_doubt().is_none())
            .map(String::from);
        assert_eq!(found.as_deref(), expected, "{text}");
    }
}

#[test]
fn a_point_before_three_digits_is_decimal_if_the_file_bears_that_out() {
    assert_eq!(plain("sku\tqty\nA\t1.234\nB\t2.5\n"), ["2: A|1.234|||", "3: B|2.5|||"]);
    assert_eq!(plain("sku,qty\nA,1.234\n"), ["2: A|1.234|||"]);
    assert_starts(
        &plain("sku,qty\nA,1.234\nB,\"2,5\"\n"),
        &["2: A", "3: B|2.5", "2! quantity \"1.234\" is ambiguous, since line 3"],
    );
}

#[test]
fn a_date_is_read_only_if_it_has_one_meaning() {
    let read = |text, order| date::parse(text, order, &TimeZone::UTC).map(date::format);
    for text in [
        "2027-03-24",
        "2027/3/24",
        "20270324",
        "2027年3月24日",
        "24.03.2027",
        "3/24/2027 12:00:00 AM",
        "24-Mar-2027",
        "March 24, 2027",
        "2027-03-24 0:00",
        "2027-03-24T08:00:00+08:00",
        "2027-03-24 00:00:00+00",
        "2027-03-24T00:00:00.000Z",
    ] {
        assert_eq!(read(text, None).as_deref(), Ok("2027-03-24T00:00:00Z"), "{text}");
    }
    assert_eq!(read("03/04/2027", Some(Order::Dmy)).unwrap(), "2027-04-03T00:00:00Z");
    assert_eq!(read("03/04/2027", Some(Order::Mdy)).unwrap(), "2027-03-04T00:00:00Z");
    assert_eq!(read("9999-12-31", None).unwrap(), "9999-12-31T00:00:00Z");
    for (text, order, cause) in [
        ("03/04/2027", None, "--date-order dmy for 2027-04-03"),
        ("24/03/2027", Some(Order::Mdy), "is not a date"),
        ("2027-02-30", None, "is not a date"),
        ("2027-03", None, "is not a date"),
        ("3/24/27", None, "four digits"),
        ("46470", None, "day number"),
        ("1899-12-30", None, "between 1970 and 9999"),
    ] {
        assert!(read(text, order).unwrap_err().contains(cause), "{text}");
    }
    let shanghai = TimeZone::fixed(jiff::tz::offset(8));
    assert_eq!(
        date::parse("2027-03-24", None, &shanghai).map(date::format).unwrap(),
        "2027-03-23T16:00:00Z"
    );
}

/// Text made of the pieces that the reader treats specially.
fn tricky(pieces: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    let piece = r#"[-=+@＝'" ;,.:/\t\r\n0-9AETZ螺年]|\PC|Total|1\.2E\+9|#N/A|2027|Mar"#;
    prop::collection::vec(piece, pieces).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_exported_is_no_formula_and_reads_back(
        id in tricky(1..6),
        units in 0..=Quantity::MAX.ten_thousandths(),
        shift in 0..18_u32,
        micros in 0..253_402_300_800_000_000_i64,
    ) {
        let Ok(sku) = id.replace(char::is_control, "").trim().parse::<SkuId>() else { return Ok(()) };
        let units = units / 10_i64.pow(shift);
        let quantity: Quantity = format!("{}.{:04}", units / 10_000, units % 10_000).parse().unwrap();
        let cell = guard::write(sku.as_str());
        for part in cell.split(';') {
            prop_assert!(!part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝']), "{cell}");
        }
        let mut file = csv::Writer::from_writer(Vec::new());
        file.write_record(COLUMNS).unwrap();
        file.write_record([&*cell, &quantity.to_string(), &cell, &cell, &date::format(Time(micros))]).unwrap();
        let place = Place::new(sku.as_str().parse().unwrap(), sku.as_str().parse().unwrap());
        let row = Row { sku, place, line: 2, quantity, expiry: Some(Time(micros)) };
        prop_assert_eq!(read_with(&file.into_inner().unwrap(), &Dialect::default()).unwrap(), [Ok(row)]);
    }

    #[test]
    fn every_line_with_content_is_a_row_or_a_problem(cells in prop::collection::vec([tricky(1..4), tricky(0..5), tricky(0..9)], 1..5)) {
        let rows: Vec<_> = cells.iter().map(|row| format!("A{}", row.join("|").replace(['"', '\r', '\n'], ""))).collect();
        let found = read_with(format!("sku|qty|expiry\n{}", rows.join("\n")).as_bytes(), &Dialect::default()).unwrap();
        let found: Vec<_> = found.iter().map(|row| row.as_ref().map_or_else(|problem| problem.line, |row| row.line)).collect();
        // A doubt about a decimal point comes last, for a line that was already given.
        let found = found[..rows.len().min(found.len())].to_vec();
        prop_assert_eq!(found, (2..).take(rows.len()).collect::<Vec<_>>());
    }

    #[test]
    fn noise_yields_only_lines_of_the_file(text in tricky(0..60), bytes in prop::collection::vec(any::<u8>(), 0..20)) {
        let file = [b"sku,qty,expiry\n", text.as_bytes(), &bytes].concat();
        let last = file.split(|byte| matches!(byte, b'\n' | b'\r')).count() as u64;
        for row in read_with(&file, &Dialect::default()).unwrap() {
            prop_assert!((2..=last).contains(&row.map_or_else(|problem| problem.line, |row| row.line)));
        }
    }
}
