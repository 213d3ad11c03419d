<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.fusescope.Fusescope</id>
  <name>Fusescope</name>
  <summary>Explain, change and run XLA programs</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>Apache-2.0</project_license>
  <description>
    <p>
      Fusescope opens HLO from JAX, PyTorch/XLA and TensorFlow, and shows what each compiler pass did to it, why, and at
      what cost. It works offline and without the target hardware.
    </p>
    <ul>
      <li>Before and after graphs for every pass, and the reason for every fusion and refusal</li>
      <li>Buffers over time, copies with their causes, and shared-memory budgets</li>
      <li>Force or forbid a fusion, compare heuristics, and run and export the kernels</li>
    </ul>
  </description>
  <launchable type="desktop-id">org.fusescope.Fusescope.desktop</launchable>
  <provides>
    <binary>fusescope</binary>
    <binary>fusescope-cli</binary>
    <mediatype>text/x-hlo</mediatype>
    <mediatype>application/x-hlo-proto</mediatype>
    <mediatype>application/x-fusescope-session</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
