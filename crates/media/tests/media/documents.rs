use crate::fixtures::{Pixels, RED};
use crate::support::{Shown, assert_close, facts, preview, previews};

fn svg(content: &str) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 100 50'><path d='M0 0h100v50H0' fill='white'/>{content}</svg>"
    )
}

fn dark_samples(shown: &Shown) -> usize {
    shown.samples.iter().filter(|sample| **sample < 100).count()
}

/// Two pages, the first with text in a font that is not embedded and a red corner.
fn pdf() -> Vec<u8> {
    let content = "BT /F 60 Tf 20 300 Td (Stowage) Tj ET 0.863 0.157 0.157 rg 0 0 100 100 re f";
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        "<</Type/Pages/Count 2/Kids[3 0 R 4 0 R]/MediaBox[0 0 300 400]>>".to_owned(),
        "<</Type/Page/Parent 2 0 R/Contents 5 0 R/Resources<</Font<</F 6 0 R>>>>>>".to_owned(),
        "<</Type/Page/Parent 2 0 R>>".to_owned(),
        format!("<</Length {}>>stream\n{content}\nendstream", content.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    let (mut body, mut index) = ("%PDF-1.4\n".to_owned(), "xref\n0 7\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{body}{index}trailer<</Size 7/Root 1 0 R>>\nstartxref\n{}\n%%EOF", body.len()).into()
}

#[test]
fn a_pdf_shows_its_first_page_on_white_with_its_text() {
    let [larger, smaller] = previews(&pdf());
    assert_eq!((facts(&pdf()).pages, larger.size, smaller.size), (Some(2), (768, 1024), (192, 256)));
    assert_close(larger.pixel(100, 900), &RED);
    assert_close(larger.pixel(700, 900), &[255; 3]);
    assert!(larger.samples[..768 * 400 * 3].iter().filter(|sample| **sample < 100).count() > 10_000);
}

#[test]
fn svg_text_is_drawn_in_any_family_and_common_script() {
    assert_eq!(dark_samples(&preview(svg("").as_bytes())), 0);
    for (family, text) in [("Arial", "Café"), ("serif", "Мир"), ("monospace", "λόγος"), ("No Such Font", "שלום")]
    {
        let shown =
            preview(svg(&format!("<text x='5' y='35' font-size='25' font-family='{family}'>{text}</text>")).as_bytes());
        assert_eq!(shown.size, (1024, 512));
        assert!(dark_samples(&shown) > 10_000, "{family}");
    }
}

#[test]
fn an_svg_may_be_saved_in_utf_16_or_latin_1() {
    let drawing = svg("<text y='35' font-size='25'>Café</text>");
    let utf16: Vec<u8> = format!("\u{feff}{drawing}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = drawing.chars().map(|character| character as u8).collect();
    for file in [utf16, latin1] {
        assert_eq!(preview(&file).bytes, preview(drawing.as_bytes()).bytes);
    }
}

#[test]
fn an_svg_shows_an_embedded_picture_but_reads_no_file_and_no_url() {
    let black = Pixels::drawn(4, 4, |_, _| [0; 3]).png();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("private.png");
    std::fs::write(&path, &black).unwrap();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();

    let showing = |link: &str| svg(&format!("<image width='100' height='50' href='{link}'/>"));
    let embedded = |kind: &str, bytes: &[u8]| {
        format!("data:image/{kind},{}", bytes.iter().map(|byte| format!("%{byte:02x}")).collect::<String>())
    };
    assert!(dark_samples(&preview(showing(&embedded("png", &black)).as_bytes())) > 0);
    let path = path.to_str().unwrap();
    let nested = embedded("svg+xml", showing(path).as_bytes());
    for link in [path, &format!("file://{path}"), &format!("http://{}/a.png", server.local_addr().unwrap()), &nested] {
        assert_eq!(dark_samples(&preview(showing(link).as_bytes())), 0, "{link}");
    }
    assert!(server.accept().is_err());
}
