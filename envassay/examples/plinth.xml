<!-- An invented plinth to stack on. Its size is an example, not a measurement. -->
<mujoco model="plinth">
  <worldbody>
    <body name="plinth">
      <freejoint/>
      <geom type="box" size="0.045 0.045 0.015"/>
    </body>
  </worldbody>
</mujoco>
