<!-- An invented four-legged robot. Every number is an example, not a measurement. -->
<mujoco model="example_dog">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.05"/>
    <geom type="capsule" rgba="0.55 0.6 0.68 1"/>
    <position kp="40" kv="1.5" forcerange="-25 25"/>
    <default class="splay">
      <joint axis="1 0 0" range="-0.9 0.9"/>
    </default>
    <default class="swing">
      <joint range="-0.7 2.5"/>
    </default>
    <default class="knee">
      <joint range="-2.7 -0.6"/>
    </default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.45">
      <freejoint/>
      <geom type="box" size="0.16 0.06 0.045" mass="5"/>
      <body name="front_left_hip" pos="0.19 0.06 0">
        <joint name="front_left_splay" class="splay"/>
        <geom type="sphere" size="0.035" mass="0.5"/>
        <body name="front_left_thigh" pos="0 0.065 0">
          <joint name="front_left_swing" class="swing"/>
          <geom size="0.016" fromto="0 0 0 0 0 -0.19" mass="0.6"/>
          <body name="front_left_shank" pos="0 0 -0.2">
            <joint name="front_left_knee" class="knee"/>
            <geom size="0.01" fromto="0 0 0 0 0 -0.19" mass="0.12"/>
            <geom type="sphere" size="0.02" pos="0 0 -0.2" mass="0.05" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.19 -0.06 0">
        <joint name="front_right_splay" class="splay"/>
        <geom type="sphere" size="0.035" mass="0.5"/>
        <body name="front_right_thigh" pos="0 -0.065 0">
          <joint name="front_right_swing" class="swing"/>
          <geom size="0.016" fromto="0 0 0 0 0 -0.19" mass="0.6"/>
          <body name="front_right_shank" pos="0 0 -0.2">
            <joint name="front_right_knee" class="knee"/>
            <geom size="0.01" fromto="0 0 0 0 0 -0.19" mass="0.12"/>
            <geom type="sphere" size="0.02" pos="0 0 -0.2" mass="0.05" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
      <body name="hind_left_hip" pos="-0.19 0.06 0">
        <joint name="hind_left_splay" class="splay"/>
        <geom type="sphere" size="0.035" mass="0.5"/>
        <body name="hind_left_thigh" pos="0 0.065 0">
          <joint name="hind_left_swing" class="swing"/>
          <geom size="0.016" fromto="0 0 0 0 0 -0.19" mass="0.6"/>
          <body name="hind_left_shank" pos="0 0 -0.2">
            <joint name="hind_left_knee" class="knee"/>
            <geom size="0.01" fromto="0 0 0 0 0 -0.19" mass="0.12"/>
            <geom type="sphere" size="0.02" pos="0 0 -0.2" mass="0.05" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
      <body name="hind_right_hip" pos="-0.19 -0.06 0">
        <joint name="hind_right_splay" class="splay"/>
        <geom type="sphere" size="0.035" mass="0.5"/>
        <body name="hind_right_thigh" pos="0 -0.065 0">
          <joint name="hind_right_swing" class="swing"/>
          <geom size="0.016" fromto="0 0 0 0 0 -0.19" mass="0.6"/>
          <body name="hind_right_shank" pos="0 0 -0.2">
            <joint name="hind_right_knee" class="knee"/>
            <geom size="0.01" fromto="0 0 0 0 0 -0.19" mass="0.12"/>
            <geom type="sphere" size="0.02" pos="0 0 -0.2" mass="0.05" rgba="0.2 0.22 0.26 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="front_left_splay"/>
    <position joint="front_left_swing"/>
    <position joint="front_left_knee"/>
    <position joint="front_right_splay"/>
    <position joint="front_right_swing"/>
    <position joint="front_right_knee"/>
    <position joint="hind_left_splay"/>
    <position joint="hind_left_swing"/>
    <position joint="hind_left_knee"/>
    <position joint="hind_right_splay"/>
    <position joint="hind_right_swing"/>
    <position joint="hind_right_knee"/>
  </actuator>
</mujoco>
