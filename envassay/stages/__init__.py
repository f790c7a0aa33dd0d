"""One file a stage. Declaring a stage imports neither torch nor mujoco."""
