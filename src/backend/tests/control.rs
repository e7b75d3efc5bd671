//! Control flow on which neighbouring replicas disagree, arrays and tables.

use super::backends;

#[test]
fn nested_branches_and_loops() {
    let in_rust = |number: u32| {
        let (mut total, mut unfinished) = (0, 0);
        for turn in 0..number % 4 {
            let (mut n, mut turns) = (number + turn, 0);
            while n != 1 && turns < 40 {
                (n, total) = if n % 2 == 0 { (n / 2, total + 1) } else { (3 * n + 1, total + 100) };
                turns += 1;
            }
            unfinished += u32::from(n != 1);
        }
        [total, unfinished].map(f64::from)
    };
    for on in &backends() {
        let results = on.evaluate(300, |number| {
            let b = number.builder();
            let (total, unfinished, turn) = (b.local("total", 0), b.local("unfinished", 0), b.local("turn", 0));
            b.repeat(number & 3, 3, || {
                let n = b.local("n", number + turn.get());
                let cut_short = b.repeat_while(n.get().ne(1), 40, || {
                    let step = |next, score: u32| {
                        n.set(next);
                        total.set(total.get() + score);
                    };
                    b.branch((n.get() & 1).eq(0), || step(n.get() >> 1, 1), || step(n.get() * 3 + 1, 100));
                    n.get().ne(1)
                });
                b.when(cut_short, || unfinished.set(unfinished.get() + 1));
                turn.set(turn.get() + 1);
            });
            vec![total.get().to_real(), unfinished.get().to_real()]
        });
        for (found, number) in results.iter().zip(0..) {
            assert_eq!(found[..], in_rust(number), "{}: replica {number}", on.name);
        }
    }
}

#[test]
fn a_value_outlives_the_variable_that_it_was_read_from() {
    for on in &backends() {
        let results = on.evaluate(20, |number| {
            let b = number.builder();
            let (previous, current) = (b.local("previous", 0), b.local("current", 1));
            b.repeat(number, 20, || {
                let old = previous.get();
                previous.set(current.get());
                current.set(old + current.get());
            });
            let before = current.get();
            b.repeat(3, 3, || current.set(current.get() + before));
            vec![previous.get().to_real(), current.get().to_real()]
        });
        let (mut previous, mut current) = (0.0, 1.0);
        for found in results {
            assert_eq!(found, [previous, 4.0 * current], "{}", on.name);
            (previous, current) = (current, previous + current);
        }
    }
}

#[test]
fn each_replica_has_its_own_arrays_and_indices_stop_at_the_end() {
    for on in &backends() {
        let results = on.evaluate(200, |number| {
            let b = number.builder();
            let (reals, odd, i) = (b.list::<f64>("reals", 5), b.list::<bool>("odd", 5), b.local("i", 0));
            b.repeat(5, 5, || {
                reals.set(i.get(), (number + i.get()).to_real());
                odd.set(i.get(), ((number + i.get()) & 1).eq(1));
                i.set(i.get() + 1);
            });
            b.when(number.gt(100), || reals.set(number, -1.0));
            let table = b.reals(vec![0.5, 1.5, 2.5]);
            let index = number & 7;
            vec![reals.get(index), odd.get(index).select(1.0, 0.0), table.get(index), table.get(u32::MAX)]
        });
        for (found, number) in results.iter().zip(0u32..) {
            let index = (number & 7).min(4);
            let real = if number > 100 && index == 4 { -1.0 } else { f64::from(number + index) };
            let wanted = [real, f64::from((number + index) & 1), f64::from(index.min(2)) + 0.5, 2.5];
            assert_eq!(found[..], wanted, "{}: replica {number}", on.name);
        }
    }
}

#[test]
fn a_search_finds_the_first_of_the_least() {
    let keys = |number: u32, index: u32| [(number * 7 + index * index) % 4, (number + 3 * index) / 2 % 4];
    for on in &backends() {
        let results = on.evaluate(300, |number| {
            let b = number.builder();
            let [major, minor] = ["major", "minor"].map(|name| b.list::<f64>(name, 12));
            for index in 0..12 {
                major.set(index, ((number * 7 + index * index) & 3).to_real());
                minor.set(index, ((number + 3 * index) >> 1 & 3).to_real());
            }
            let (count, odd) = (number & 7, b.local("odd", 9));
            b.when((number & 8).eq(8), || odd.set(major.least(minor, b.constant(5), count, 7)));
            [major.least(minor, number >> 4 & 3, count, 7), odd.get()].map(|found| found.to_real()).to_vec()
        });
        for (found, number) in results.iter().zip(0u32..) {
            let least = |first: u32| (0..number & 7).min_by_key(|offset| keys(number, first + offset)).unwrap_or(0);
            let wanted = [least(number >> 4 & 3), if number & 8 == 8 { least(5) } else { 9 }];
            assert_eq!(found[..], wanted.map(f64::from), "{}: replica {number}", on.name);
        }
    }
}

#[test]
fn an_array_may_have_a_million_elements() {
    for on in &backends() {
        let results = on.evaluate(40, |number| {
            let large = number.builder().list::<u32>("large", 1 << 20);
            large.set(number * 25_000, number);
            large.set(u32::MAX, number + 1);
            vec![large.get(number * 25_000).to_real(), large.get((1 << 20) - 1).to_real()]
        });
        for (found, number) in results.iter().zip(0..) {
            assert_eq!(found[..], [number, number + 1].map(f64::from), "{}", on.name);
        }
    }
}
