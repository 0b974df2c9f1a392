set variable {table}_zone = $zone;
