<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="alarms">
    <listOfParameters>
      <parameter id="level" value="0" constant="false"/>
      <parameter id="reading" value="0" constant="false"/>
      <parameter id="calls" value="0" constant="false"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="level">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <cn>1</cn>
        </math>
      </rateRule>
    </listOfRules>
    <listOfEvents>
      <event id="measure" name="reported late, unless the tank is drained first" useValuesFromTriggerTime="true">
        <trigger initialValue="true" persistent="false">
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><gt/><ci>level</ci><cn>1</cn></apply>
          </math>
        </trigger>
        <priority>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <ci>level</ci>
          </math>
        </priority>
        <delay>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <cn>0.5</cn>
          </math>
        </delay>
        <listOfEventAssignments>
          <eventAssignment variable="reading">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              <ci>level</ci>
            </math>
          </eventAssignment>
        </listOfEventAssignments>
      </event>
      <event id="drain" useValuesFromTriggerTime="false">
        <trigger initialValue="true" persistent="true">
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><gt/><ci>level</ci><cn>2</cn></apply>
          </math>
        </trigger>
        <priority>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <cn>1</cn>
          </math>
        </priority>
        <listOfEventAssignments>
          <eventAssignment variable="level">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              <cn>0</cn>
            </math>
          </eventAssignment>
        </listOfEventAssignments>
      </event>
      <event useValuesFromTriggerTime="true">
        <trigger initialValue="false" persistent="true">
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><lt/><ci>level</ci><cn>1</cn></apply>
          </math>
        </trigger>
        <listOfEventAssignments>
          <eventAssignment variable="calls">
            <math xmlns="http://www.w3.org/1998/Math/MathML">
              <apply><plus/><ci>calls</ci><cn>1</cn></apply>
            </math>
          </eventAssignment>
        </listOfEventAssignments>
      </event>
    </listOfEvents>
  </model>
</sbml>
