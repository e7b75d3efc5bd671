<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="growing_cell" name="A cell that grows and divides">
    <listOfFunctionDefinitions>
      <functionDefinition id="hill" name="repression">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <lambda><bvar><ci>x</ci></bvar><bvar><ci>in</ci></bvar><apply><divide/><cn>1</cn><apply><plus/><cn>1</cn><apply><power/><ci>x</ci><ci>in</ci></apply></apply></apply></lambda>
        </math>
      </functionDefinition>
    </listOfFunctionDefinitions>
    <listOfCompartments>
      <compartment id="cell" name="cytoplasm" size="1" constant="false"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="food" compartment="cell" initialConcentration="3"
               hasOnlySubstanceUnits="false" boundaryCondition="true" constant="false"/>
      <species id="M" name="messenger" compartment="cell" initialAmount="20"
               hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"/>
      <species id="P" name="protein" compartment="cell" initialConcentration="2"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="W" name="waste" compartment="cell" initialAmount="0"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="growth" value="0.1" constant="true"/>
      <parameter id="K" name="half of the first level" constant="true"/>
      <parameter id="light" constant="false"/>
      <parameter id="trend" constant="false"/>
      <parameter id="unused" constant="true"/>
    </listOfParameters>
    <listOfInitialAssignments>
      <initialAssignment symbol="K">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply><divide/><apply><times/><ci>P</ci><ci>light</ci></apply><cn>2</cn></apply>
        </math>
      </initialAssignment>
    </listOfInitialAssignments>
    <listOfRules>
      <rateRule variable="cell">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply><times/><ci>growth</ci><ci>cell</ci></apply>
        </math>
      </rateRule>
      <rateRule variable="food">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply><minus/><apply><times/><ci>growth</ci><ci>food</ci></apply></apply>
        </math>
      </rateRule>
      <assignmentRule variable="light">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <piecewise><piece><cn>1</cn><apply><lt/><apply><rem/><csymbol definitionURL="http://www.sbml.org/sbml/symbols/time">time</csymbol><cn>24</cn></apply><cn>12</cn></apply></piece><otherwise><cn>0.1</cn></otherwise></piecewise>
        </math>
      </assignmentRule>
      <assignmentRule variable="trend">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply><csymbol definitionURL="http://www.sbml.org/sbml/symbols/rateOf">rateOf</csymbol><ci>P</ci></apply>
        </math>
      </assignmentRule>
      <assignmentRule variable="mess">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply><plus/><cn>1</cn><apply><csymbol definitionURL="http://www.sbml.org/sbml/symbols/delay">delay</csymbol><ci>light</ci><cn>2</cn></apply></apply>
        </math>
      </assignmentRule>
    </listOfRules>
    <listOfConstraints>
      <constraint>
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply><geq/><ci>P</ci><cn>0</cn></apply>
        </math>
      </constraint>
    </listOfConstraints>
    <listOfReactions>
      <reaction id="transcription" reversible="false">
        <listOfReactants><speciesReference species="food" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference id="burst" species="M" stoichiometry="3" constant="true"/></listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>food</ci><apply><ci>hill</ci><apply><divide/><ci>P</ci><ci>K</ci></apply><cn>2</cn></apply></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="translation" name="A messenger makes two proteins" reversible="false">
        <listOfReactants><speciesReference species="M" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts>
          <speciesReference species="P" stoichiometry="2" constant="true"/>
          <speciesReference id="mess" species="W" constant="false"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>k</ci><ci>M</ci></apply>
          </math>
          <listOfLocalParameters><localParameter id="k" value="0.25"/></listOfLocalParameters>
        </kineticLaw>
      </reaction>
    </listOfReactions>
    <listOfEvents>
      <event id="division" useValuesFromTriggerTime="true">
        <trigger initialValue="true" persistent="true">
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><gt/><ci>cell</ci><cn>2</cn></apply>
          </math>
        </trigger>
        <listOfEventAssignments>
          <eventAssignment variable="cell">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              <apply><divide/><ci>cell</ci><cn>2</cn></apply>
            </math>
          </eventAssignment>
          <eventAssignment variable="P">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              <apply><divide/><ci>P</ci><cn>2</cn></apply>
            </math>
          </eventAssignment>
        </listOfEventAssignments>
      </event>
    </listOfEvents>
  </model>
</sbml>
