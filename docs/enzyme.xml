<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4">
  <model id="enzyme" name="An enzyme that wears out">
    <listOfCompartments>
      <compartment id="tube" size="1"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="E" name="enzyme" compartment="tube" initialConcentration="10"/>
      <species id="S" name="substrate" compartment="tube" initialConcentration="500"/>
      <species id="P" name="product" compartment="tube" initialConcentration="0"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="kcat" name="turnover number" value="2"/>
      <parameter id="Km" name="Michaelis constant" value="100"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="catalysis" reversible="false">
        <listOfReactants><speciesReference species="S"/></listOfReactants>
        <listOfProducts><speciesReference species="P"/></listOfProducts>
        <listOfModifiers><modifierSpeciesReference species="E"/></listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><divide/><apply><times/><ci>tube</ci><ci>kcat</ci><ci>E</ci><ci>S</ci></apply><apply><plus/><ci>Km</ci><ci>S</ci></apply></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="wear" name="The enzyme loses its activity" reversible="false">
        <listOfReactants><speciesReference species="E"/></listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>tube</ci><ci>k</ci><ci>E</ci></apply>
          </math>
          <listOfParameters><parameter id="k" value="0.05"/></listOfParameters>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
