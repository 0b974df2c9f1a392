select salt, digest from forgotten;
