<!-- An invented seven-joint arm with a parallel gripper. Every number is an example, not a measurement. -->
<mujoco model="example_arm">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.6" damping="1"/>
    <geom type="capsule" density="900" rgba="0.55 0.6 0.68 1"/>
    <position kp="3000" kv="150" inheritrange="1" forcerange="-80 80"/>
    <default class="finger">
      <joint type="slide" range="0 0.045" armature="0.1" damping="2"/>
      <geom type="box" size="0.011 0.005 0.032" density="2700" rgba="0.2 0.22 0.26 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base">
      <geom type="cylinder" size="0.075 0.04" pos="0 0 0.04"/>
      <body name="turret" pos="0 0 0.1">
        <joint name="waist" axis="0 0 1" range="-2.9 2.9"/>
        <geom size="0.05" fromto="0 0 0.04 0 0 0.17"/>
        <body name="shoulder" pos="0 0 0.2">
          <joint name="shoulder_pitch" axis="0 1 0" range="-1.9 1.9"/>
          <geom size="0.045" fromto="0 0 0 0 0 0.14"/>
          <body name="upper_arm" pos="0 0 0.18">
            <joint name="shoulder_roll" axis="0 0 1" range="-2.9 2.9"/>
            <geom size="0.04" fromto="0 0 0 0 0 0.12"/>
            <body name="elbow" pos="0 0 0.16">
              <joint name="elbow_pitch" axis="0 1 0" range="0 2.6"/>
              <geom size="0.037" fromto="0 0 0 0 0 0.13"/>
              <body name="forearm" pos="0 0 0.17">
                <joint name="forearm_roll" axis="0 0 1" range="-2.9 2.9"/>
                <geom size="0.032" fromto="0 0 0 0 0 0.1"/>
                <body name="wrist" pos="0 0 0.15">
                  <joint name="wrist_pitch" axis="0 1 0" range="-2.1 2.1"/>
                  <geom size="0.03" fromto="0 0 0 0 0 0.04"/>
                  <body name="palm" pos="0 0 0.08">
                    <joint name="wrist_roll" axis="0 0 1" range="-3 3"/>
                    <geom type="box" size="0.022 0.06 0.018" pos="0 0 0.012"/>
                    <body name="left_finger" pos="0 0 0.062">
                      <joint name="left_slide" class="finger" axis="0 1 0"/>
                      <geom class="finger" pos="0 0.005 0"/>
                    </body>
                    <body name="right_finger" pos="0 0 0.062">
                      <joint name="right_slide" class="finger" axis="0 -1 0"/>
                      <geom class="finger" pos="0 -0.005 0"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="right_slide" joint2="left_slide" solref="0.01 1" solimp="0.99 0.999 0.001"/>
  </equality>
  <actuator>
    <position joint="waist"/>
    <position joint="shoulder_pitch"/>
    <position joint="shoulder_roll"/>
    <position joint="elbow_pitch"/>
    <position joint="forearm_roll" kp="800" kv="40" forcerange="-20 20"/>
    <position joint="wrist_pitch" kp="800" kv="40" forcerange="-20 20"/>
    <position joint="wrist_roll" kp="800" kv="40" forcerange="-20 20"/>
    <position joint="left_slide" kp="1000" kv="60" forcerange="-60 60"/>
  </actuator>
</mujoco>
