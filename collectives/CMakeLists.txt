fabricast_layer(collectives USES topologies)
