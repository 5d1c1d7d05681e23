belief network "St. Mary's clinic"
node Age_years {
  name : "Age at entry";
  type : discrete [ 3 ] = { "< 18", "18 to 65", "65+" };
  position : (40, 60);
}
node smokes_a_lot {
  name : "Smoker";
  type : discrete [ 2 ] = { "no", "yes, daily" };
  position : (220, 60);
}
node v2nd_risk_a_b {
  name : "Risk";
  type : discrete [ 3 ] = { "low", "médium", "高" };
  position : (130, 200);
}
probability ( Age_years ) {
   0.2, 0.7, 0.1;
}
probability ( smokes_a_lot ) {
   0.6666666666666666, 0.3333333333333333;
}
probability ( v2nd_risk_a_b | smokes_a_lot, Age_years ) {
  (0, 0) : 0.97, 0.03, 0.0;
  (1, 0) : 0.9, 0.06, 0.04;
  (0, 1) : 0.8, 0.15, 0.05;
  (1, 1) : 0.45, 0.35, 0.2;
  (0, 2) : 0.5, 0.3, 0.2;
  (1, 2) : 0.125, 0.25, 0.625;
}
