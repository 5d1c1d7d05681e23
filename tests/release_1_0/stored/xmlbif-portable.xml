<?xml version="1.0" encoding="UTF-8"?>
<BIF VERSION="0.3">
  <NETWORK>
    <NAME>St_Mary_s_clinic</NAME>
    <PROPERTY>version = 3 (draft)</PROPERTY>
    <PROPERTY>bnframe = %7B%22name%22%3A%7B%22St_Mary_s_clinic%22%3A%22St.%20Mary%27s%20clinic%22%7D%2C%22description%22%3A%22Risk%20by%20age%5Cnand%20habit%22%7D</PROPERTY>
    <VARIABLE TYPE="nature">
      <NAME>Age_years</NAME>
      <OUTCOME>lt_18</OUTCOME>
      <OUTCOME>s18_to_65</OUTCOME>
      <OUTCOME>s65_plus</OUTCOME>
      <PROPERTY>position = (40, 60)</PROPERTY>
      <PROPERTY>label = Age at entry</PROPERTY>
      <PROPERTY>unit = year</PROPERTY>
      <PROPERTY>asked by = nurse; doctor</PROPERTY>
      <PROPERTY>bnframe = %7B%22name%22%3A%7B%22Age_years%22%3A%22%5Cu00c2ge%20%28years%29%22%7D%2C%22states%22%3A%7B%22lt_18%22%3A%22%3C%2018%22%2C%22s18_to_65%22%3A%2218%20to%2065%22%2C%22s65_plus%22%3A%2265%2B%22%7D%2C%22edges%22%3A%5B0.0%2C18.0%2C65.5%2CInfinity%5D%2C%22intervals%22%3A%5B%22lt_18%22%2C%22s18_to_65%22%2C%22s65_plus%22%5D%2C%22description%22%3A%22In%20whole%20years%2C%5Cnas%20%5C%22stated%5C%22%20%26%20%3Cchecked%3E%22%7D</PROPERTY>
    </VARIABLE>
    <VARIABLE TYPE="nature">
      <NAME>smokes_a_lot</NAME>
      <OUTCOME>no</OUTCOME>
      <OUTCOME>yes_daily</OUTCOME>
      <PROPERTY>position = (220, 60)</PROPERTY>
      <PROPERTY>label = Smoker</PROPERTY>
      <PROPERTY>bnframe = %7B%22name%22%3A%7B%22smokes_a_lot%22%3A%22smokes%20%5C%22a%20lot%5C%22%3F%22%7D%2C%22states%22%3A%7B%22yes_daily%22%3A%22yes%2C%20daily%22%7D%7D</PROPERTY>
    </VARIABLE>
    <VARIABLE TYPE="nature">
      <NAME>v2nd_risk_a_b</NAME>
      <OUTCOME>low</OUTCOME>
      <OUTCOME>medium</OUTCOME>
      <OUTCOME>s</OUTCOME>
      <PROPERTY>position = (130, 200)</PROPERTY>
      <PROPERTY>label = Risk</PROPERTY>
      <PROPERTY>description = Over ten years</PROPERTY>
      <PROPERTY>source = table 2</PROPERTY>
      <PROPERTY>bnframe = %7B%22name%22%3A%7B%22v2nd_risk_a_b%22%3A%222nd%20risk%3B%20a%7Cb%22%7D%2C%22states%22%3A%7B%22medium%22%3A%22m%5Cu00e9dium%22%2C%22s%22%3A%22%5Cu9ad8%22%7D%7D</PROPERTY>
    </VARIABLE>
    <DEFINITION>
      <FOR>Age_years</FOR>
      <TABLE>0.2 0.7 0.1</TABLE>
    </DEFINITION>
    <DEFINITION>
      <FOR>smokes_a_lot</FOR>
      <TABLE>0.6666666666666666 0.3333333333333333</TABLE>
    </DEFINITION>
    <DEFINITION>
      <FOR>v2nd_risk_a_b</FOR>
      <GIVEN>smokes_a_lot</GIVEN>
      <GIVEN>Age_years</GIVEN>
      <TABLE>0.97 0.03 0.0
             0.8 0.15 0.05
             0.5 0.3 0.2
             0.9 0.06 0.04
             0.45 0.35 0.2
             0.125 0.25 0.625</TABLE>
    </DEFINITION>
  </NETWORK>
</BIF>
