//! MathML, functions and names.

use std::f64::consts::{E, PI};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{assert_ends, document, parameters, rules};

/// Each formula may use `x`, which is 0.5, and must have the value beside it.
fn assert_values(cases: &[(impl AsRef<str>, f64)]) {
    let names = Vec::from_iter((0..cases.len()).map(|index| format!("y{index}")));
    let written = Vec::from_iter(names.iter().zip(cases).map(|(name, case)| format!("{name} = {}", case.0.as_ref())));
    let text = document(&(parameters(&format!("x=0.5 {}", names.join(" "))) + &rules(&written.join(";"))));
    assert_ends(&text, 1.0, &[], &Vec::from_iter(names.iter().zip(cases).map(|(name, case)| (&**name, case.1))));
}

#[test]
fn each_operator_has_its_value() {
    let x = 0.5f64;
    assert_values(&[
        ("(plus)", 0.0),
        ("(times)", 1.0),
        ("(plus x 1 2)", 3.5),
        ("(power #exponentiale x)", x.exp()),
        ("(times #pi #exponentiale @avogadro)", PI * E * 6.022_141_79e23),
        ("(root 9)", 3.0),
        ("(root (degree 3) -8)", -2.0),
        ("(root (degree 4) 16)", 2.0),
        ("(ln x)", x.ln()),
        ("(log 1000)", 3.0),
        ("(log (logbase 2) x)", -1.0),
        ("(log (logbase 3) 81)", 4.0),
        ("(ceiling x)", 1.0),
        ("(factorial 5)", 120.0),
        ("(quotient -7 2)", -3.0),
        ("(rem -7 2)", -1.0),
        ("(rem 7 -2)", 1.0),
        ("(max x)", x),
        ("(min 3 x 2)", x),
        ("(sec x)", 1.0 / x.cos()),
        ("(coth x)", 1.0 / x.tanh()),
        ("(arccot x)", 2f64.atan()),
        ("(arcsech x)", 2f64.acosh()),
        ("(arccsc 2)", x.asin()),
        ("(lt 0 x 1)", 1.0),
        ("(lt 0 1 x)", 0.0),
        ("(lt x #infinity)", 1.0),
        ("(and)", 1.0),
        ("(or x)", 1.0),
        ("(xor x 2)", 0.0),
        ("(xor #true #true #true)", 1.0),
        ("(implies #false #false)", 1.0),
        ("(implies x #false)", 0.0),
        ("(piecewise (piece 1 (gt x 1)) (piece 2 (gt x 0)))", 2.0),
        ("(piecewise (otherwise 3))", 3.0),
    ]);
}

/// A formula with its value, which is NaN if any part of it is not a modest number.
fn any_formula() -> impl Strategy<Value = (String, f64)> {
    let leaf = prop::sample::select(vec![("x", 0.5f64), ("2", 2.0), ("-3", -3.0), ("0", 0.0), ("#true", 1.0)]);
    leaf.prop_map(|(text, value)| (text.to_owned(), value)).prop_recursive(4, 24, 3, |inner| {
        (0..12, inner.clone(), inner.clone(), inner).prop_map(|(operator, (a, x), (b, y), (c, z))| {
            let (text, value) = match operator {
                0 => (format!("(plus {a} {b} {c})"), x + y + z),
                1 => (format!("(minus {a} {b})"), x - y),
                2 => (format!("(minus {a})"), -x),
                3 => (format!("(times {a} {b})"), x * y),
                4 => (format!("(divide {a} {b})"), x / y),
                5 => (format!("(power {a} {b})"), x.powf(y)),
                6 => (format!("(lt {a} {b})"), f64::from(x < y)),
                7 => (format!("(geq {a} {b} {c})"), f64::from(x >= y && y >= z)),
                8 => (format!("(and {a} {b})"), f64::from(x != 0.0 && y != 0.0)),
                9 => (format!("(or {a} {b})"), f64::from(x != 0.0 || y != 0.0)),
                10 => (format!("(not {a})"), f64::from(x == 0.0)),
                _ => (format!("(piecewise (piece {a} {b}) (otherwise {c}))"), if y != 0.0 { x } else { z }),
            };
            // Only multiples of a power of 2, so that rounding decides no comparison.
            let is_exact = [x, y, z, value].iter().all(|it| it.abs() < 1e4 && (it * 1024.0).fract() == 0.0);
            (text, if is_exact { value } else { f64::NAN })
        })
    })
}

#[test]
fn no_parenthesis_that_matters_is_left_out() {
    let (formulas, mut runner) = (any_formula(), TestRunner::deterministic());
    let drawn = std::iter::repeat_with(|| formulas.new_tree(&mut runner).unwrap().current());
    assert_values(&Vec::from_iter(drawn.filter(|(_, value)| !value.is_nan()).take(2000)));
}

#[test]
fn numbers_are_read_in_all_their_forms() {
    for (number, value) in [
        ("<cn type='e-notation'> 1.5 <sep/> -7 </cn>", 1.5e-7),
        ("<cn type='e-notation'> 2e3 <sep/> 2 </cn>", 2e5),
        ("<cn type='rational'> -1 <sep/> 4 </cn>", -0.25),
        ("<cn type='integer' base='16'> ff </cn>", 255.0),
        ("<semantics><cn> 1<!-- and -->2 </cn><annotation/></semantics>", 12.0),
    ] {
        let text = document(&(parameters("y") + &rules("y = (divide 1 0)"))).replace("<cn>0</cn>", number);
        assert_ends(&text, 1.0, &[], &[("y", 1.0 / value)]);
    }
}

#[test]
fn a_sum_that_is_written_as_a_nest_of_pairs_may_be_long() {
    assert_values(&[("(plus ".repeat(1500) + "x" + &" 1)".repeat(1500), 1500.5)]);
}

#[test]
fn ids_may_be_any_words_of_the_language() {
    let functions = "<listOfFunctionDefinitions>
        <functionDefinition id='exp'>{(lambda (bvar t) (bvar t_) (minus t t_))}</functionDefinition>
        <functionDefinition id='rem'>{(lambda (bvar true) (plus true #true))}</functionDefinition>
        </listOfFunctionDefinitions>";
    let ids = parameters("t=2 t_=3 if=4 pi=5 rate=6 rate_0=7 time state output exp_");
    let rules = rules(
        "rate' = t; time = (plus t_ if (times pi #pi)); state = ($exp (exp 0) rate_0); output = ($rem (rem 7 4)); exp_ = @time",
    );
    let wanted =
        [("t__", 2.0), ("rate", 12.0), ("time", 7.0 + 5.0 * PI), ("state", -6.0), ("output", 4.0), ("exp_", 3.0)];
    assert_ends(&document(&format!("{functions}{ids}{rules}")), 3.0, &[], &wanted);
}

#[test]
fn a_function_may_look_at_the_time_the_past_and_a_rate() {
    let functions = "<listOfFunctionDefinitions>
        <functionDefinition id='both'>{(lambda (bvar a) (times @time ($slope a)))}</functionDefinition>
        <functionDefinition id='slope'>{(lambda (bvar a) (plus (@rateOf a) (@delay a 1)))}</functionDefinition>
        </listOfFunctionDefinitions>";
    let text = document(&format!("{functions}{}{}", parameters("x=0 y"), rules("x' = 2; y = ($both x)")));
    assert_ends(&text, 3.0, &[], &[("y", 3.0 * (2.0 + 4.0))]);
}

#[test]
fn a_function_that_an_annotation_calls_a_derivative_is_rate_of() {
    let functions = "<listOfFunctionDefinitions>
        <functionDefinition id='rateOf'>
            <annotation>
                <symbols xmlns='http://sbml.org/annotations/symbols' definition='http://en.wikipedia.org/wiki/Derivative'/>
            </annotation>
            {(lambda (bvar a) #notanumber)}
        </functionDefinition>
        <functionDefinition id='speed'>{(lambda (bvar a) (abs ($rateOf a)))}</functionDefinition>
        </listOfFunctionDefinitions>";
    let rules = rules("x' = -2; y = ($rateOf x); z = ($speed x)");
    assert_ends(
        &document(&format!("{functions}{}{rules}", parameters("x=0 y z"))),
        1.0,
        &[],
        &[("y", -2.0), ("z", 2.0)],
    );
}
