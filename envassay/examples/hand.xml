<!-- An invented hand of four fingers around a palm. Every number is an example, not a measurement. -->
<mujoco model="example_hand">
  <default>
    <joint axis="0 -1 0" armature="0.0005" damping="0.02"/>
    <geom type="capsule" size="0.009" rgba="0.55 0.6 0.68 1"/>
    <position kp="1.5" kv="0.05" forcerange="-0.8 0.8"/>
    <default class="sway">
      <joint axis="1 0 0" range="-45 45"/>
    </default>
    <default class="raise">
      <joint range="35 140"/>
    </default>
    <default class="curl">
      <joint range="35 150"/>
    </default>
  </default>
  <worldbody>
    <body name="palm">
      <geom type="box" size="0.045 0.045 0.008"/>
      <body name="north_knuckle" pos="0 0.055 0" euler="0 0 90">
        <joint name="north_sway" class="sway"/>
        <geom type="sphere" size="0.009"/>
        <body name="north_lower">
          <joint name="north_raise" class="raise"/>
          <geom fromto="0.012 0 0 0.04 0 0"/>
          <body name="north_upper" pos="0.04 0 0">
            <joint name="north_curl" class="curl"/>
            <geom fromto="0 0 0 0.05 0 0" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
      <body name="west_knuckle" pos="-0.055 0 0" euler="0 0 180">
        <joint name="west_sway" class="sway"/>
        <geom type="sphere" size="0.009"/>
        <body name="west_lower">
          <joint name="west_raise" class="raise"/>
          <geom fromto="0.012 0 0 0.04 0 0"/>
          <body name="west_upper" pos="0.04 0 0">
            <joint name="west_curl" class="curl"/>
            <geom fromto="0 0 0 0.05 0 0" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
      <body name="south_knuckle" pos="0 -0.055 0" euler="0 0 270">
        <joint name="south_sway" class="sway"/>
        <geom type="sphere" size="0.009"/>
        <body name="south_lower">
          <joint name="south_raise" class="raise"/>
          <geom fromto="0.012 0 0 0.04 0 0"/>
          <body name="south_upper" pos="0.04 0 0">
            <joint name="south_curl" class="curl"/>
            <geom fromto="0 0 0 0.05 0 0" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
      <body name="east_knuckle" pos="0.055 0 0" euler="0 0 0">
        <joint name="east_sway" class="sway"/>
        <geom type="sphere" size="0.009"/>
        <body name="east_lower">
          <joint name="east_raise" class="raise"/>
          <geom fromto="0.012 0 0 0.04 0 0"/>
          <body name="east_upper" pos="0.04 0 0">
            <joint name="east_curl" class="curl"/>
            <geom fromto="0 0 0 0.05 0 0" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="north_sway"/>
    <position joint="north_raise"/>
    <position joint="north_curl"/>
    <position joint="west_sway"/>
    <position joint="west_raise"/>
    <position joint="west_curl"/>
    <position joint="south_sway"/>
    <position joint="south_raise"/>
    <position joint="south_curl"/>
    <position joint="east_sway"/>
    <position joint="east_raise"/>
    <position joint="east_curl"/>
  </actuator>
</mujoco>
