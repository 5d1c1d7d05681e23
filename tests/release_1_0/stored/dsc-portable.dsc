belief network "St_Mary_s_clinic"
node Age_years {
  type : discrete [ 3 ] = { "lt_18", "s18_to_65", "s65_plus" };
}
node smokes_a_lot {
  type : discrete [ 2 ] = { "no", "yes_daily" };
}
node v2nd_risk_a_b {
  type : discrete [ 3 ] = { "low", "medium", "s" };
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
