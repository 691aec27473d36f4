use serde_json::json;
use tactum_testkit::browser::Browser;
use tactum_testkit::eventually;

use crate::plant::{AWKWARD, Served, TOKEN};

const KP: &str = "input[aria-label='drive.kp']";

#[test]
fn chromium_plots_finds_and_edits_among_ten_thousand_points() {
    let served = Served::new(5000);
    let Some(page) = Browser::open(&format!("http://{}/", served.client.0)) else { return };
    page.wait_for_text("#link", "live");
    assert_eq!(page.evaluate("$('#title').textContent"), AWKWARD);
    assert!(page.evaluate("document.querySelectorAll('*').length").as_u64() < Some(2000));
    // Only the spike can stretch the axis so far.
    page.click("#spans :last-child");
    page.evaluate(
        "((pen, write = pen.fillText) => pen.fillText = function (text, ...place) {
            window.sawSpike ||= text == '6 m/s';
            write.call(this, text, ...place);
        })(CanvasRenderingContext2D.prototype)",
    );
    page.wait_until("window.sawSpike");
    page.click("#spans :nth-child(2)");
    assert_eq!(page.complaints(), [""; 0]);

    page.enter(KP, "11");
    page.enter("input[aria-label='drive.limits']", "-4, 4");
    page.click("#apply");
    page.wait_for_text("#refusal", "token is missing");
    page.enter("#token", &format!("{TOKEN}\n"));
    page.click("#apply");
    page.wait_for_text("#refusal", "drive.kp is out of range");
    page.photograph("large");
    assert!(served.writes().is_empty());
    page.enter(KP, "2.5\n");
    page.wait_for_text("#edits", "Applied");
    assert_eq!((served.writes(), served.value("drive.limits")), (vec![2], json!([-4.0, 4.0])));
    page.wait_for_text("#events", AWKWARD);
    assert_eq!(page.evaluate("$('img')"), json!(null));

    page.click("#states option[value=idle]");
    page.click("#commands button");
    eventually("both are written", || served.writes() == [2, 1, 1]);
    assert_eq!(served.value("loop.state"), 0);

    page.enter("#block-filter", "gain4321");
    page.wait_for_text(".block.chosen", "gain4321");
    page.wait_for_text("#parameters", "gain4321.gain");
    page.enter("#point-filter", "gain4999");
    page.click("#points .name");
    page.wait_for_text("#plots", "gain4999");

    drop(served);
    page.wait_for_text("#lost", "does not answer");
}
