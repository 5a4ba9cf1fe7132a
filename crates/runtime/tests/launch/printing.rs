//! Device `printf`, through host calls and through a buffer.

use wavetrap_runtime::MAX_OUTPUT_BYTES;
use wavetrap_testkit::Build;

use crate::support::{Rig, VARIANTS, arguments, for_each_variant};

fn for_each(test: impl Fn(&mut Rig)) {
    let source = Build::new("printing.hip", include_str!("kernels/printing.hip"));
    for_each_variant(source.clone(), &test);
    for variant in [VARIANTS[0], VARIANTS[3]] {
        println!("buffered, {variant:?}");
        test(&mut Rig::new(
            source.clone().flags(["-mprintf-kind=buffered"]),
            variant,
        ));
    }
}

#[test]
fn formats_print_as_in_c() {
    let text = "a string that is longer than the 56 bytes which one packet can carry";
    let expected = format!(
        "plain 100%\n\
         -3 4294967293    ff|w   |-1099511627776 1\n\
         1.25 1.250000e+00 1.25e+10 +002.500\n\
         {text}|lit|   7|0x1234\n\
         {text}"
    );
    for_each(|rig| {
        let buffer = rig.buffer(&[0; 18]);
        rig.gpu.memory().write(buffer, text.as_bytes()).unwrap();
        let output = rig
            .run("formats", (1, 1), arguments![buffer, -3, 1.25f32])
            .output;
        assert_eq!((&output.text, output.is_incomplete), (&expected, false));
    });
}

#[test]
fn every_work_item_prints_once_in_each_launch() {
    for_each(|rig| {
        for groups in [20, 3] {
            let text = rig
                .run("everyone", (groups, 100), arguments![0])
                .output
                .text;
            let mut ids: Vec<u32> = text.lines().map(|line| line.parse().unwrap()).collect();
            ids.sort();
            assert_eq!(ids, Vec::from_iter(0..groups * 100));
        }
    });
}

#[test]
fn output_is_bounded_and_says_so() {
    for_each(|rig| {
        let output = rig.run("everyone", (3, 100), arguments![4000]).output;
        assert_eq!(
            (output.text.len(), output.is_incomplete),
            (MAX_OUTPUT_BYTES, true)
        );
    });
}
