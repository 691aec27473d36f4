use proptest::prelude::*;
use tactum_io::{Devices, Name};

use crate::named;

#[test]
fn case_spaces_and_the_device_folder_do_not_change_an_address() {
    let pairs = [
        ("gpiochip0:17", " /dev/GPIOCHIP0:17 + Active_Low"),
        ("uio0:96", "uio0:0x60+mask=4"),
        ("iio:device0:voltage0", "IIO:device0:Voltage0+rate=2.5 kHz"),
    ];
    for (plain, written) in pairs {
        assert!(named(plain).same_address(&named(written)), "{written}");
    }
    assert!(!named("INT34C5:00:7").same_address(&named("INT34C5:01:7")));
}

#[test]
fn a_bad_name_is_told_its_fix() {
    let cases = [
        ("", "gpiochip0:17"),
        ("gpiochip2", "gpiochip2:17"),
        ("parport0:18", "1 to 17"),
        ("uio0:0x61", "multiple of 4"),
        ("iio:device0", "iio:device0:voltage0"),
        ("iio:device0:../name", "iio:device0:voltage0"),
        ("A+pull-up+pull-down", "only one"),
        ("A+debounce=5", "+debounce=5ms"),
        ("A+rate=nan", "+rate=1000"),
        ("A+both=yes", "no value"),
        ("A+faling", "`+falling`?"),
        ("A\u{1b}[2J", "printable"),
    ];
    for (text, fix) in cases {
        let error = text.parse::<Name>().unwrap_err();
        assert!(error.is_bad_input() && error.to_string().contains(fix), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(512))]

    #[test]
    fn any_text_is_refused_or_reads_back_and_opens_nothing_that_is_not_there(
        text in "(iio:|uio[0:]?|parport0|gpiochip0|\\PC{0,3})(:[a-c0-9x.]{0,3}){0,2}\
                 (\\+(ack|rate|map|mask|both|direct)(=[0-9x:k]{0,4})?){0,2}",
    ) {
        if let Ok(name) = text.parse::<Name>() {
            prop_assert_eq!(&named(&name.to_string()), &name);
            let none = Devices::at("/nonexistent".as_ref());
            prop_assert!(none.output(&name, false).is_err() && none.interrupts(&name).is_err());
            prop_assert!(none.input(&name).is_err() && none.analog_input(&[name]).is_err());
        }
    }
}
