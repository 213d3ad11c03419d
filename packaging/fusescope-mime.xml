<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="text/x-hlo">
    <comment>XLA HLO module</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.hlo"/>
    <magic><match type="string" offset="0" value="HloModule "/></magic>
  </mime-type>
  <mime-type type="application/x-hlo-proto">
    <comment>XLA HLO module (protocol buffer)</comment>
    <glob pattern="*.hlo.pb"/>
  </mime-type>
  <mime-type type="application/x-fusescope-session">
    <comment>Fusescope session</comment>
    <icon name="fusescope"/>
    <glob pattern="*.fusescope"/>
  </mime-type>
</mime-info>
