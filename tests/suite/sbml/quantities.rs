//! Species, compartments, reactions, and values at the start and before it.

use super::{assert_ends, document, parameters, results, rules};

/// `2 A -> B` in a compartment of size 4. These attributes are added to `A`'s, and this stands before the reaction.
fn pairing(attributes: &str, others: &str) -> String {
    document(&format!(
        "<listOfCompartments><compartment id='V' size='4'/></listOfCompartments>
        <listOfSpecies>
            <species id='A' compartment='V' {attributes}/>
            <species id='B' compartment='V' initialAmount='0' hasOnlySubstanceUnits='true'/>
        </listOfSpecies>
        {others}
        <listOfReactions><reaction id='r'>
            <listOfReactants><speciesReference species='A' stoichiometry='2'/></listOfReactants>
            <listOfProducts><speciesReference id='n' species='B' stoichiometry='1'/></listOfProducts>
            <kineticLaw>{{(times k A)}}<listOfLocalParameters><localParameter id='k' value='1'/></listOfLocalParameters></kineticLaw>
        </reaction></listOfReactions>"
    ))
}

#[test]
fn an_id_is_a_concentration_or_an_amount_as_in_the_file() {
    let left = (-0.5f64).exp();
    for start in ["initialAmount='40'", "initialConcentration='10'"] {
        let text = pairing(start, &parameters("k=100"));
        assert_ends(&text, 1.0, &[], &[("A", 10.0 * left), ("B", 20.0 * (1.0 - left)), ("r", 10.0 * left)]);
        assert_ends(&text, 0.5, &["r_k=2", "n=3"], &[("B", 60.0 * (1.0 - left))]);
        let text = pairing(&format!("{start} hasOnlySubstanceUnits='true'"), "");
        assert_ends(&text, 0.25, &[], &[("A", 40.0 * left)]);
        let text = pairing(&format!("{start} boundaryCondition='true'"), "");
        assert_ends(&text, 2.0, &[], &[("A", 10.0), ("B", 20.0)]);
    }
}

#[test]
fn amounts_are_counts_under_another_kinetics() {
    // With the rate A = count / 4, each of the 20 pairs goes at the rate 0.5.
    let found = results(&pairing("initialConcentration='10'", ""), "time 0 to 1; kinetics exact", &[], 20_000);
    let (made, chance) = (&found.outputs["B"], 1.0 - (-0.5f64).exp());
    assert!((made.mean - 20.0 * chance).abs() < 4.5 * made.se, "{made:?}");
    assert!((made.sd / (20.0 * chance * (1.0 - chance)).sqrt() - 1.0).abs() < 0.03, "{made:?}");
}

#[test]
fn a_growing_compartment_dilutes_what_is_in_it() {
    let growth = parameters("slope") + &rules("V' = 4; slope = (@rateOf A)");
    let constant = pairing("initialConcentration='10' constant='true'", &growth);
    assert_ends(&constant, 1.0, &[], &[("A", 5.0), ("slope", -2.5)]);
    // The amount is 40 / sqrt(1 + t).
    let reacting = pairing("initialConcentration='10'", &growth);
    assert_ends(&reacting, 3.0, &[], &[("A", 1.25), ("slope", -15.0 / 32.0)]);
}

#[test]
fn a_stoichiometry_may_vary_be_negative_or_be_converted() {
    let source = "initialConcentration='10' boundaryCondition='true'";
    assert_ends(&pairing(source, &rules("n = @time")), 2.0, &[], &[("B", 20.0)]);
    assert_ends(&pairing(source, "").replace("stoichiometry='1'", "stoichiometry='-1.5'"), 2.0, &[], &[("B", -30.0)]);
    let converted = pairing(source, &parameters("c=3")).replace("<model>", "<model conversionFactor='c'>");
    assert_ends(&converted, 2.0, &[], &[("B", 60.0)]);

    let formula =
        format!("><stoichiometryMath><math>{}</math></stoichiometryMath></speciesReference>", super::mathml("@time"));
    let level_2 = pairing(source, "").replace("level='3'", "level='2'").replace("stoichiometry='1'/>", &formula);
    assert_ends(&level_2, 2.0, &[], &[("B", 20.0)]);
}

#[test]
fn initial_assignments_may_use_anything_and_follow_options() {
    let assignments = "<listOfInitialAssignments>
        <initialAssignment symbol='total'>{(plus doubled r @time)}</initialAssignment>
        <initialAssignment symbol='V'>{(divide A 5)}</initialAssignment>
        </listOfInitialAssignments>";
    let others = format!("{}{assignments}{}", parameters("total doubled"), rules("doubled = (times 2 A)"));
    let text = pairing("initialConcentration='10'", &others);
    assert_ends(&text, 1.0, &[], &[("total", 30.0), ("V", 2.0), ("A", 10.0 * (-1f64).exp())]);
    assert_ends(&text, 1.0, &["A_0=20"], &[("total", 60.0), ("V", 4.0)]);
}

#[test]
fn rules_and_initial_assignments_hold_before_the_start() {
    let assignments = "<listOfInitialAssignments>
        <initialAssignment symbol='x'>{(plus 1 @time)}</initialAssignment>
        <initialAssignment symbol='first'>{(@delay (@delay ramp 1) 2)}</initialAssignment>
        </listOfInitialAssignments>";
    let rules = rules(
        "x' = 5; y' = 1; ramp = (times 2 @time); a = (@delay x 3); b = (@delay (plus y ramp) 3); c = (@delay (@rateOf y) 3)",
    );
    let text = document(&format!("{}{assignments}{rules}", parameters("x y=7 ramp first a b c")));
    assert_ends(&text, 1.0, &[], &[("first", -6.0), ("a", -1.0), ("b", 3.0), ("c", 0.0)]);
    assert_ends(&text, 4.0, &[], &[("a", 6.0), ("b", 10.0), ("c", 1.0)]);
}
