<?xml version="1.0" encoding="UTF-8"?>
<BIF VERSION="0.3">
  <NETWORK>
    <NAME>St. Mary's clinic</NAME>
    <PROPERTY>version = 3 (draft)</PROPERTY>
    <PROPERTY>bnframe = %7B%22description%22%3A%22Risk%20by%20age%5Cnand%20habit%22%7D</PROPERTY>
    <VARIABLE TYPE="nature">
      <NAME>Âge (years)</NAME>
      <OUTCOME>&lt; 18</OUTCOME>
      <OUTCOME>18 to 65</OUTCOME>
      <OUTCOME>65+</OUTCOME>
      <PROPERTY>position = (40, 60)</PROPERTY>
      <PROPERTY>label = Age at entry</PROPERTY>
      <PROPERTY>unit = year</PROPERTY>
      <PROPERTY>asked by = nurse; doctor</PROPERTY>
      <PROPERTY>bnframe = %7B%22edges%22%3A%5B0.0%2C18.0%2C65.5%2CInfinity%5D%2C%22intervals%22%3A%5B%22%3C%2018%22%2C%2218%20to%2065%22%2C%2265%2B%22%5D%2C%22description%22%3A%22In%20whole%20years%2C%5Cnas%20%5C%22stated%5C%22%20%26%20%3Cchecked%3E%22%7D</PROPERTY>
    </VARIABLE>
    <VARIABLE TYPE="nature">
      <NAME>smokes "a lot"?</NAME>
      <OUTCOME>no</OUTCOME>
      <OUTCOME>yes, daily</OUTCOME>
      <PROPERTY>position = (220, 60)</PROPERTY>
      <PROPERTY>label = Smoker</PROPERTY>
    </VARIABLE>
    <VARIABLE TYPE="nature">
      <NAME>2nd risk; a|b</NAME>
      <OUTCOME>low</OUTCOME>
      <OUTCOME>médium</OUTCOME>
      <OUTCOME>高</OUTCOME>
      <PROPERTY>position = (130, 200)</PROPERTY>
      <PROPERTY>label = Risk</PROPERTY>
      <PROPERTY>description = Over ten years</PROPERTY>
      <PROPERTY>source = table 2</PROPERTY>
    </VARIABLE>
    <DEFINITION>
      <FOR>Âge (years)</FOR>
      <TABLE>0.2 0.7 0.1</TABLE>
    </DEFINITION>
    <DEFINITION>
      <FOR>smokes "a lot"?</FOR>
      <TABLE>0.6666666666666666 0.3333333333333333</TABLE>
    </DEFINITION>
    <DEFINITION>
      <FOR>2nd risk; a|b</FOR>
      <GIVEN>smokes "a lot"?</GIVEN>
      <GIVEN>Âge (years)</GIVEN>
      <TABLE>0.97 0.03 0.0
             0.8 0.15 0.05
             0.5 0.3 0.2
             0.9 0.06 0.04
             0.45 0.35 0.2
             0.125 0.25 0.625</TABLE>
    </DEFINITION>
  </NETWORK>
</BIF>
