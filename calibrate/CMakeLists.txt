fabricast_layer(calibrate USES scenarios PRIVATE Eigen3::Eigen EXCEPT "^probe/")
