fabricast_layer(sim USES base)
