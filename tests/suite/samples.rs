//! Every replica's row, in memory and in files.

use grapeshot::{Backend, Draw, Keep, Model, Options, Precision, Results, Samples, SamplesTo};

use crate::shards::Desk;
use crate::support::{ENGINE, backends, model, pinned, replicas};

fn sampled(model: &Model, options: &Options, shard: &str) -> (Results, Samples) {
    let mut samples = Samples::default();
    let keep = Keep { shard: shard.parse().unwrap(), save: None, samples: Some(SamplesTo::Sink(&mut samples)) };
    (ENGINE.study(model, options).run_with(keep).unwrap(), samples)
}

#[test]
fn each_row_holds_the_inputs_that_gave_its_status_and_outputs() {
    let model = model(
        "input u = uniform(0, 1), status = replica
        state x = 0
        time 0 to 1
        at 0.5 { if u < 0.1 { fail \"low\" }; if u > 0.8 { stop }; x = 2 * u }
        output u, x, high = u where u > 0.5",
    );
    let machines = backends().into_iter().map(|backend| (backend, Precision::F32, Draw::Host));
    let on_device = backends().contains(&Backend::Gpu).then_some((Backend::Gpu, Precision::F64, Draw::Device));
    for (backend, precision, draw) in machines.chain(on_device) {
        let options = Options { allow_failures: true, draw: Some(draw), ..pinned(40_000, backend, precision) };
        let (results, Samples { first, statuses, names, columns, .. }) = sampled(&model, &options, "2/2");
        assert_eq!((first, statuses.len() as u64, results.replicas), (32768, 7232, 7232));
        assert_eq!(names, ["u", "input.status", "x", "high"]);
        for (row, &status) in statuses.iter().enumerate() {
            let [u, number, x, high] = [0, 1, 2, 3].map(|column| columns[column][row]);
            let expected = if u < 0.1 {
                (2, f64::NAN)
            } else if u > 0.8 {
                (1, 0.0)
            } else {
                (0, 2.0 * u)
            };
            assert!(status == expected.0 && (x == expected.1 || x.is_nan() && status == 2), "{u} gave {x}");
            assert_eq!((number, high.is_nan()), ((first + row as u64) as f64, u <= 0.5));
        }
    }
}

#[test]
fn a_tally_has_each_replica_s_mean_and_count() {
    let model = model("time 0 to 1; at 0.25, 0.5 { if replica > 0 { tally seen = replica + t } }");
    let (_, Samples { names, columns, .. }) = sampled(&model, &replicas(3), "1/1");
    assert_eq!(names, ["seen", "seen.n"]);
    assert_eq!((&columns[0][1..], &columns[1][..]), (&[1.375, 2.375][..], &[0.0, 2.0, 2.0][..]));
}

#[test]
fn a_run_that_starts_again_in_f64_leaves_no_row_of_f32() {
    let model = model("input u = if replica == 20001 then 100 else ran(); output y = log(exp(u) + 1)");
    let (results, samples) = sampled(&model, &replicas(30_000), "1/1");
    assert_eq!((results.precision, samples.statuses), (Precision::F64, vec![0; 30_000]));
}

#[test]
fn files_are_as_pandas_and_numpy_expect() {
    let desk = Desk::new();
    desk.write("half.shot", "input θ = replica / 2; output big = θ where θ > 0");
    for name in ["s.csv", "s.npy"] {
        desk.ok(&format!("run half.shot -n 2 --samples {name}"));
    }
    assert_eq!(desk.read("s.csv"), "replica,status,θ,big\n0,0,0,NaN\n1,0,0.5,0.5\n".as_bytes());

    let npy = desk.read("s.npy");
    let (header, rows) = npy.split_at(192);
    assert_eq!(header[..10], *b"\x93NUMPY\x01\x00\xb6\x00");
    let fields = "[('replica','<i8'),('status','|u1'),('\\U000003b8','<f8'),('big','<f8')]";
    let expected = format!("{{'descr':{fields},'fortran_order':False,'shape':(2,)}}\n");
    assert_eq!(String::from_utf8_lossy(&header[10..]).replace(' ', ""), expected);
    assert_eq!(rows[25..], [&1u64.to_le_bytes()[..], &[0], &0.5f64.to_le_bytes(), &0.5f64.to_le_bytes()].concat());
}
