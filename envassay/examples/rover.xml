<!-- An invented two-wheeled rover. Every number is an example, not a measurement. -->
<mujoco model="example_rover">
  <worldbody>
    <body name="chassis" pos="0 0 0.07">
      <freejoint/>
      <geom type="cylinder" size="0.15 0.045" mass="8" rgba="0.55 0.6 0.68 1"/>
      <geom type="box" size="0.025 0.05 0.02" pos="0.1 0 0.065" mass="0.3" rgba="0.9 0.7 0.2 1"/>
      <body name="left_wheel" pos="0 0.12 -0.025">
        <joint name="left" axis="0 1 0"/>
        <geom type="cylinder" size="0.045 0.012" zaxis="0 1 0" mass="0.3" rgba="0.2 0.22 0.26 1"/>
      </body>
      <body name="right_wheel" pos="0 -0.12 -0.025">
        <joint name="right" axis="0 1 0"/>
        <geom type="cylinder" size="0.045 0.012" zaxis="0 1 0" mass="0.3" rgba="0.2 0.22 0.26 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
