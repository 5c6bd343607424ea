#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own body would")]

use std::io::Cursor;

use proto::customer::{FileOptions, FileRow, ImportedMember};
use sheets::MemberFile;

const CLEAN: &str = "id,name,email,consent,points,lifetime,expiry\n\
    007,\"Zoë O'Neil, Jr\",zoe@example.com,yes,1250,1200000,2027-03-04\n\
    8,Bo,bo@example.com,no,-20,,\n\
    9,Cy,cy@example.com,,5,5,2027-12-31\n";

fn rows(file: impl AsRef<[u8]>, options: FileOptions) -> Result<Vec<FileRow>, String> {
    let read = || {
        MemberFile::open(Cursor::new(file.as_ref()), &options)?.rows()?.collect::<Result<_, _>>()
    };
    read().map_err(|error: sheets::Error| error.to_string())
}

fn members(file: impl AsRef<[u8]>, options: FileOptions) -> Vec<ImportedMember> {
    rows(file, options).unwrap().into_iter().map(|row| row.member.expect(&row.error)).collect()
}

fn errors(file: &str) -> Vec<(i64, String)> {
    let rows = rows(file, FileOptions::default()).unwrap().into_iter();
    rows.filter(|row| row.member.is_none()).map(|row| (row.line, row.error)).collect()
}

#[test]
fn the_clean_file_is_read_as_written() {
    let zoe = members(CLEAN, FileOptions::default()).remove(0);
    assert_eq!(
        (&*zoe.customer_id, &*zoe.name, zoe.marketing_consent),
        ("007", "Zoë O'Neil, Jr", Some(true))
    );
    let opening = zoe.opening.unwrap();
    assert_eq!((opening.points, opening.lifetime_points), (1_250, Some(1_200_000)));
    assert_eq!((opening.lots[0].points, &*opening.lots[0].last_day), (1_250, "2027-03-04"));
}

#[test]
fn files_as_they_are_really_saved_read_as_the_clean_one() {
    let with = |changes: &[(&str, &str)]| {
        changes.iter().fold(CLEAN.to_owned(), |file, (from, to)| file.replace(from, to))
    };
    let separated_by =
        |separator| CLEAN.replace(',', separator).replace(&format!("{separator} Jr"), ", Jr");
    let files = [
        with(&[("\n", "\r\n")]).trim_end().to_owned(),
        with(&[("\n", "\r")]),
        format!(
            "\u{feff}Members, all shops\n\n;;;\n{}\nTotal;;;;1235\n",
            separated_by(";").replace('\n', "\n\n")
        ),
        format!("sep=|\n{}", separated_by("|")),
        with(&[(
            "id,name,email,consent,points,lifetime,expiry",
            " Customer ID ,FULL NAME,E-mail,Accepts Marketing,Points_Balance,Points Earned,Expiry Date",
        )]),
        with(&[
            ("1250", "\"1,250\""),
            ("1200000", "\"12,00,000.00\""),
            ("-20", "(20)"),
            (",5,5", ",5.0, 5 "),
        ]),
        separated_by(";").replace("1250", "1.250").replace("1200000", "1 200 000,00"),
        separated_by("\t").replace("1250", "1'250").replace("-20", "−20"),
        with(&[("2027-03-04", "3/4/27"), ("2027-12-31", "12/31/2027 11:59 PM")]),
        with(&[("2027-03-04", "04/03/2027"), ("2027-12-31", "31/12/2027")]),
        with(&[("2027-03-04", "04.03.2027"), ("2027-12-31", "\"Friday, December 31st, 2027\"")]),
        with(&[("2027-03-04", "4-Mar-27"), ("2027-12-31", "2027-12-31T23:59:59-08:00")]),
        with(&[
            ("007", "'007"),
            ("8,Bo", "8.0,Bo"),
            ("-20,,", "-20,,9999-12-31"),
            (",,5", ",unknown,5"),
        ]),
        with(&[("yes", "TRUE"), (",no,", ",0,"), ("-20,,", "-20,N/A,NULL"), ("007", "=\"007\"")]),
    ];
    let utf_16: Vec<u8> = format!("\u{feff}{}", separated_by("\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let clean = members(CLEAN, FileOptions::default());
    for file in files.map(String::into_bytes).into_iter().chain([utf_16]) {
        assert_eq!(
            members(&file, FileOptions::default()),
            clean,
            "{}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn the_balance_comes_from_its_own_column_and_the_unused_ones_are_named() {
    let text = "Full Name,First Name,Last Name,Email,Points Balance,Points Spent,Birthday\r\n,Ann,Lee,a@example.com,120,900,1990-01-01";
    let file = MemberFile::open(Cursor::new(text), &FileOptions::default()).unwrap();
    let unused: Vec<_> =
        file.columns().into_iter().filter(|it| it.field.is_empty()).map(|it| it.header).collect();
    assert_eq!(unused, ["Points Spent", "Birthday"]);
    let ann = members(text, FileOptions::default()).remove(0);
    assert_eq!((&*ann.name, ann.opening.unwrap().points), ("Ann Lee", 120));
}

#[test]
fn a_file_that_could_be_misread_is_refused_until_an_option_settles_it() {
    let none = FileOptions::default;
    let cases: [(&[u8], _, _); 5] = [
        (
            b"email,points,expiry\na@b.c,5,01/02/2027",
            "\"01/02/2027\" on line 2",
            FileOptions { date_order: "dmy".into(), ..none() },
        ),
        (
            b"email,points\na@b.c,1.000",
            "--decimal-mark",
            FileOptions { decimal_mark: ",".into(), ..none() },
        ),
        (
            b"email,saldo\na@b.c,5",
            "--column points=",
            FileOptions { columns: vec!["points=Saldo".into()], ..none() },
        ),
        (
            b"Post;Saldo\na@b.c;5",
            "line 1: Post, Saldo",
            FileOptions { columns: vec!["points=Saldo".into(), "email=post".into()], ..none() },
        ),
        (
            b"email,name,points\na@b.c,Zo\xeb,5",
            "line 2 is not UTF-8",
            FileOptions { encoding: "windows-1252".into(), ..none() },
        ),
    ];
    for (file, complaint, remedy) in cases {
        let error = rows(file, none()).unwrap_err();
        assert!(error.contains(complaint), "{error}");
        assert_eq!(members(file, remedy).len(), 1);
    }
    for (file, complaint) in [
        ("", "empty"),
        ("email,points\na@b.c,\"1,000\"\nd@b.c,\"1,50\"", "--decimal-mark"),
        ("email;points\na@b.c;1.000\nd@b.c;5.00", "--decimal-mark"),
        ("email,points\na@b.c,1.000\nd@b.c,1.50", "--decimal-mark"),
        ("email,points,note\na@b.c,1,\"open\nd@b.c,2,x\n", "line 2: a quote is never closed"),
        ("email,points,Points\na@b.c,1,2", "two columns"),
        ("email,points,expiry\na@b.c,1,13/01/2027\nd@b.c,1,01/13/2027", "different ways"),
    ] {
        let error = rows(file, none()).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn each_bad_row_is_named_by_its_line_and_neither_of_two_duplicates_wins() {
    let file = "id,email,points,note\r\n1,Ann@Example.com,1,\"two\r\nlines\"\r\n\r\n2,ok@example.com,2\r\n\
        3,ann@example.com,3\r\n4,d@example.com,12.5\r\n5,e@example.com,1,000,x\r\n6,f@example.com\r\n1.2E+15,g@example.com,1";
    let expected = [
        (2, "the same email as line 6"),
        (6, "the same email as line 2"),
        (7, "not a whole number"),
        (8, "more cells"),
        (9, "ends before"),
        (10, "rounded"),
    ];
    let errors = errors(file);
    assert_eq!(errors.len(), expected.len(), "{errors:?}");
    for ((line, error), (expected_line, complaint)) in errors.iter().zip(expected) {
        assert!(*line == expected_line && error.contains(complaint), "{line}: {error}");
    }
}

#[test]
fn a_row_that_is_cut_off_or_shifted_or_has_no_known_balance_is_not_guessed_at() {
    for (row, complaint) in [
        ("d@b.c,12", "has 2 cells"),
        ("d@b.c,1,234,", "has 4 cells"),
        ("d@b.c,#N/A,", "not a number"),
        ("d@b.c,NaN,", "not a number"),
    ] {
        let errors = errors(&format!("email,points,note\na@b.c,5,x\n{row}"));
        assert!(matches!(&errors[..], [(3, error)] if error.contains(complaint)), "{errors:?}");
    }
}

#[test]
fn held_points_are_added_to_the_balance_and_share_its_expiry() {
    let file = "id,points,held_points,expiry\n1,600,400,2027-03-04\n";
    let opening = members(file, FileOptions::default()).remove(0).opening.unwrap();
    assert_eq!((opening.points, opening.lots[0].points), (1_000, 1_000));
    assert_eq!(
        errors("id,points,held_points\n1,600,-400\n"),
        [(2, r#"held_points: "-400" must not be negative"#.to_owned())]
    );
}
