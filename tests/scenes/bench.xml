<!-- An invented work bench, with the example arm on it. Every number is an example. -->
<mujoco model="bench">
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="12" iterations="77"/>
  <asset>
    <model name="arm" file="arm.xml"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 0.1"/>
    <camera name="overhead" pos="0.4 0 2"/>
    <body name="top" pos="0.4 0 0.48">
      <geom type="box" size="0.6 0.5 0.02"/>
      <site name="corner" pos="0.6 0.5 0.02"/>
    </body>
    <body name="mount" pos="0 0 0.5">
      <attach model="arm" body="base" prefix="left/"/>
    </body>
    <body name="tray" pos="0.45 0.22 0.5">
      <geom type="box" size="0.08 0.08 0.003" pos="0 0 0.003"/>
      <geom type="box" size="0.003 0.08 0.015" pos="0.08 0 0.015"/>
      <geom type="box" size="0.003 0.08 0.015" pos="-0.08 0 0.015"/>
      <geom type="box" size="0.08 0.003 0.015" pos="0 0.08 0.015"/>
      <geom type="box" size="0.08 0.003 0.015" pos="0 -0.08 0.015"/>
    </body>
    <body name="brick" pos="0.48 0 0.52">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.1"/>
    </body>
    <body name="slab" pos="0.45 -0.2 0.51">
      <freejoint/>
      <geom type="box" size="0.04 0.04 0.01" mass="0.3"/>
    </body>
  </worldbody>
  <sensor>
    <framepos name="brick_position" objtype="body" objname="brick"/>
  </sensor>
</mujoco>
