<!-- An invented die to turn in a hand. Its size is an example, not a measurement. -->
<mujoco model="die">
  <worldbody>
    <body name="die">
      <freejoint/>
      <geom type="box" size="0.028 0.028 0.028"/>
    </body>
  </worldbody>
</mujoco>
