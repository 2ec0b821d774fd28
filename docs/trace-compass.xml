<?xml version="1.0" encoding="UTF-8"?>
<!-- Trace Compass analyses for the traces of rocprof-rs: ROCTx, driver events, memory and counters.
     Import this file under Window > Preferences > Tracing > XML Analyses.

     Trace Compass keeps what an analysis has built, so raise its version after each edit.

     The language cannot clear a tree of attributes, but a pop clears all that is under the top of a stack.
     So a process is a stack of depth 1, and what must end with the process is under its attribute "1".
     That is popped a moment after process_end, which can have the same time as the process's last event. -->
<tmfxml xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="xmlDefinition.xsd">

  <!-- ROCTx. All of it is in call stacks, because only a flame chart writes a state's text on its block. -->
  <stateProvider id="rocprof_rs.roctx" version="2">
    <head>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="ROCTx"/>
    </head>
    <location id="process">
      <stateAttribute type="constant" value="processes"/>
      <stateAttribute type="eventField" value="context.pid"/>
    </location>
    <location id="thread">
      <stateAttribute type="location" value="process"/>
      <stateAttribute type="constant" value="1"/>
      <stateAttribute type="constant" value="Pushed ranges"/>
      <stateAttribute type="eventField" value="context._thread_id"/>
    </location>
    <location id="pushed">
      <stateAttribute type="location" value="thread"/>
      <stateAttribute type="constant" value="CallStack"/>
    </location>
    <location id="pushed_ids">
      <stateAttribute type="location" value="thread"/>
      <stateAttribute type="constant" value="ids"/>
    </location>
    <location id="marks">
      <stateAttribute type="location" value="process"/>
      <stateAttribute type="constant" value="1"/>
      <stateAttribute type="constant" value="Marks"/>
      <stateAttribute type="eventField" value="context._thread_id"/>
      <stateAttribute type="constant" value="CallStack"/>
    </location>
    <location id="mark_end"><stateAttribute type="constant" value="mark_end"/></location>
    <!-- A started range can end on any thread, so it borrows a row: one that was given back, or else a new one. -->
    <location id="lender">
      <stateAttribute type="constant" value="rows"/>
      <stateAttribute type="eventField" value="context.pid"/>
    </location>
    <location id="rows">
      <stateAttribute type="location" value="lender"/>
      <stateAttribute type="constant" value="1"/>
    </location>
    <location id="free_rows">
      <stateAttribute type="location" value="rows"/>
      <stateAttribute type="constant" value="free"/>
    </location>
    <location id="row">
      <stateAttribute type="location" value="rows"/>
      <stateAttribute type="eventField" value="range_id"/>
    </location>
    <location id="started">
      <stateAttribute type="location" value="process"/>
      <stateAttribute type="constant" value="1"/>
      <stateAttribute type="constant" value="Started ranges"/>
      <stateAttribute type="query"><stateAttribute type="location" value="row"/></stateAttribute>
      <stateAttribute type="constant" value="CallStack"/>
    </location>
    <location id="step"><stateAttribute type="constant" value="step"/></location>
    <eventHandler eventName="process_start">
      <stateChange><stateAttribute type="location" value="process"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange><stateAttribute type="location" value="process"/><stateValue type="int" value="1" stack="push"/></stateChange>
      <!-- The ranges that were open at an exec never give their rows back. -->
      <stateChange><stateAttribute type="location" value="lender"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange><stateAttribute type="location" value="lender"/><stateValue type="int" value="0" stack="push"/></stateChange>
    </eventHandler>
    <eventHandler eventName="process_end">
      <stateChange>
        <stateAttribute type="location" value="process"/>
        <stateValue type="null" stack="pop"/>
        <futureTime type="script" value="now + 1000"><stateValue id="now" type="eventField" value="timestamp"/></futureTime>
      </stateChange>
    </eventHandler>
    <!-- An `if` holds one change, so the first change of these two handlers chooses a step for the others. -->
    <eventHandler eventName="roctx_begin">
      <stateChange>
        <if><condition><field name="nested"/><stateValue type="long" value="1"/></condition></if>
        <then><stateAttribute type="location" value="step"/><stateValue type="string" value="push"/></then>
        <else><stateAttribute type="location" value="step"/><stateValue type="string" value="start"/></else>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="push"/></condition></if>
        <then><stateAttribute type="location" value="pushed"/><stateValue type="eventField" value="message" stack="push"/></then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="push"/></condition></if>
        <then><stateAttribute type="location" value="pushed_ids"/><stateValue type="eventField" value="range_id" stack="push"/></then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="start"/></condition></if>
        <then>
          <if><condition><stateAttribute type="location" value="free_rows"/><stateValue type="null"/></condition></if>
          <then><stateAttribute type="location" value="rows"/><stateValue type="int" value="1" increment="true"/></then>
        </then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="start"/></condition></if>
        <then>
          <if><condition><stateAttribute type="location" value="free_rows"/><stateValue type="null"/></condition></if>
          <then>
            <stateAttribute type="location" value="row"/>
            <stateValue type="query"><stateAttribute type="location" value="rows"/></stateValue>
          </then>
          <else>
            <stateAttribute type="location" value="row"/>
            <stateValue type="query" stack="peek"><stateAttribute type="location" value="free_rows"/></stateValue>
          </else>
        </then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="start"/></condition></if>
        <then><stateAttribute type="location" value="free_rows"/><stateValue type="null" stack="pop"/></then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="start"/></condition></if>
        <then><stateAttribute type="location" value="started"/><stateValue type="eventField" value="message" stack="push"/></then>
      </stateChange>
    </eventHandler>
    <!-- An end is a pop if its id is on top of the thread's stack, and a stop if that id has a row. -->
    <eventHandler eventName="roctx_end">
      <stateChange>
        <if>
          <condition>
            <field name="range_id"/>
            <stateValue type="query" stack="peek"><stateAttribute type="location" value="pushed_ids"/></stateValue>
          </condition>
        </if>
        <then><stateAttribute type="location" value="step"/><stateValue type="string" value="pop"/></then>
        <else>
          <if><condition><stateAttribute type="location" value="row"/><stateValue type="null"/></condition></if>
          <then><stateAttribute type="location" value="step"/><stateValue type="null"/></then>
          <else><stateAttribute type="location" value="step"/><stateValue type="string" value="stop"/></else>
        </else>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="pop"/></condition></if>
        <then><stateAttribute type="location" value="pushed"/><stateValue type="null" stack="pop"/></then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="pop"/></condition></if>
        <then><stateAttribute type="location" value="pushed_ids"/><stateValue type="null" stack="pop"/></then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="stop"/></condition></if>
        <then><stateAttribute type="location" value="started"/><stateValue type="null" stack="pop"/></then>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="step"/><stateValue type="string" value="stop"/></condition></if>
        <then>
          <stateAttribute type="location" value="free_rows"/>
          <stateValue type="query" stack="push"><stateAttribute type="location" value="row"/></stateValue>
        </then>
      </stateChange>
    </eventHandler>
    <!-- A mark is drawn for up to 1 us. A script would be too slow to add that. -->
    <eventHandler eventName="roctx_mark">
      <stateChange><stateAttribute type="location" value="mark_end"/><stateValue type="eventField" value="timestamp"/></stateChange>
      <stateChange><stateAttribute type="location" value="mark_end"/><stateValue type="long" value="1000" increment="true"/></stateChange>
      <stateChange><stateAttribute type="location" value="marks"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange><stateAttribute type="location" value="marks"/><stateValue type="eventField" value="message" stack="push"/></stateChange>
      <stateChange>
        <stateAttribute type="location" value="marks"/>
        <stateValue type="null" stack="pop"/>
        <futureTime type="query"><stateAttribute type="location" value="mark_end"/></futureTime>
      </stateChange>
    </eventHandler>
  </stateProvider>

  <callstack id="rocprof_rs.roctx.chart">
    <callstackGroup name="ROCTx">
      <level path="processes/*"/>
      <level path="1/*"/>
      <level path="*"/>
    </callstackGroup>
    <analysis id="rocprof_rs.roctx"/>
  </callstack>

  <!-- The driver's events are in two analyses. Only a pattern can pair events without an attribute for each address,
       and only a state provider can end a state at a later time. The triggers are those of Linux's kfd_ioctl.h, and
       the last entry of their groups matches any other. -->
  <pattern id="rocprof_rs.kfd.pages" version="1">
    <head>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="KFD page faults and migrations"/>
    </head>
    <location id="gpu_name">
      <stateAttribute type="constant" value="gpu_names"/>
      <stateAttribute type="eventField" value="context.pid"/>
      <stateAttribute type="eventField" value="gpu_id"/>
    </location>
    <location id="gpu">
      <stateAttribute type="constant" value="processes"/>
      <stateAttribute type="eventField" value="context.pid"/>
      <stateAttribute type="constant" value="1"/>
      <stateAttribute type="eventField" value="gpu_id"/>
    </location>
    <location id="row">
      <stateAttribute type="location" value="gpu"/>
      <stateAttribute type="query">
        <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="kind"/>
      </stateAttribute>
      <stateAttribute type="pool"/>
    </location>
    <mappingGroup id="kinds">
      <entry><stateValue type="string" value="kfd_page_fault_start"/><stateValue type="string" value="Page faults"/></entry>
      <entry><stateValue type="string" value="kfd_page_fault_end"/><stateValue type="string" value="Page faults"/></entry>
      <entry><stateValue type="string" value="kfd_migrate_start"/><stateValue type="string" value="Migrations"/></entry>
      <entry><stateValue type="string" value="kfd_migrate_end"/><stateValue type="string" value="Migrations"/></entry>
    </mappingGroup>
    <mappingGroup id="migrations">
      <entry><stateValue type="long" value="0"/><stateValue type="string" value="migration for a prefetch"/></entry>
      <entry><stateValue type="long" value="1"/><stateValue type="string" value="migration for a GPU's page fault"/></entry>
      <entry><stateValue type="long" value="2"/><stateValue type="string" value="migration for a CPU's page fault"/></entry>
      <entry><stateValue type="long" value="3"/><stateValue type="string" value="migration to free GPU memory"/></entry>
      <entry><stateValue type="eventField" value="trigger"/><stateValue type="string" value="migration"/></entry>
    </mappingGroup>
    <patternHandler>
      <test id="same_process">
        <if>
          <condition>
            <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="pid"/>
            <stateValue type="eventField" value="context.pid"/>
          </condition>
        </if>
      </test>
      <test id="same_pages">
        <if>
          <and>
            <condition>
              <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="address"/>
              <stateValue type="eventField" value="address"/>
            </condition>
            <condition>
              <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="gpu_id"/>
              <stateValue type="eventField" value="gpu_id"/>
            </condition>
            <condition>
              <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="kind"/>
              <stateValue type="eventName" mappingGroup="kinds"/>
            </condition>
          </and>
        </if>
      </test>
      <action id="name_gpu">
        <stateChange>
          <if><condition operator="ne"><field name="gpu_id"/><stateValue type="null"/></condition></if>
          <then>
            <stateAttribute type="location" value="gpu_name"/>
            <stateValue type="script" value="String('GPU ' + gpu)"><stateValue id="gpu" type="eventField" value="host_gpu"/></stateValue>
          </then>
        </stateChange>
      </action>
      <action id="start">
        <stateChange>
          <stateAttribute type="location" value="gpu"/>
          <stateValue type="query"><stateAttribute type="location" value="gpu_name"/></stateValue>
        </stateChange>
        <stateChange>
          <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="pid"/>
          <stateValue type="eventField" value="context.pid"/>
        </stateChange>
        <stateChange>
          <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="gpu_id"/>
          <stateValue type="eventField" value="gpu_id"/>
        </stateChange>
        <stateChange>
          <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="address"/>
          <stateValue type="eventField" value="address"/>
        </stateChange>
        <stateChange>
          <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="kind"/>
          <stateValue type="eventName" mappingGroup="kinds"/>
        </stateChange>
        <stateChange>
          <if><condition><stateValue type="eventName"/><stateValue type="string" value="kfd_migrate_start"/></condition></if>
          <then><stateAttribute type="location" value="row"/><stateValue type="eventField" value="trigger" mappingGroup="migrations"/></then>
          <else><stateAttribute type="location" value="row"/><stateValue type="string" value="page fault"/></else>
        </stateChange>
      </action>
      <action id="list">
        <segment>
          <segType><segName><stateValue type="eventName" mappingGroup="kinds"/></segName></segType>
          <segContent>
            <segField name="pid" type="long"><stateValue type="eventField" value="context.pid"/></segField>
            <segField name="text" type="string"><stateValue type="eventField" value="text"/></segField>
          </segContent>
        </segment>
      </action>
      <fsm id="gpus" multiple="false" initial="any">
        <state id="any"><transition event="agent" target="any" action="name_gpu"/></state>
      </fsm>
      <!-- The driver drops events when its buffer is full. A start whose end was lost must not take a later start's end. -->
      <fsm id="pages" consuming="false" initial="before">
        <precondition event="kfd_page_fault_start|kfd_page_fault_end|kfd_migrate_start|kfd_migrate_end|process_start|process_end"/>
        <state id="before">
          <transition event="kfd_page_fault_start|kfd_migrate_start" target="open" action="start"/>
        </state>
        <state id="open">
          <transition event="kfd_page_fault_end|kfd_migrate_end" cond="same_pages:same_process" target="over" action="list"/>
          <transition event="kfd_page_fault_start|kfd_migrate_start" cond="same_pages:same_process" target="over"/>
          <transition event="process_start|process_end" cond="same_process" target="over"/>
        </state>
        <final id="over"/>
      </fsm>
    </patternHandler>
  </pattern>

  <stateProvider id="rocprof_rs.kfd.others" version="1">
    <head>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="KFD evictions and other events"/>
    </head>
    <location id="process">
      <stateAttribute type="constant" value="processes"/>
      <stateAttribute type="eventField" value="context.pid"/>
    </location>
    <location id="gpu">
      <stateAttribute type="location" value="process"/>
      <stateAttribute type="constant" value="1"/>
      <stateAttribute type="eventField" value="gpu_id"/>
    </location>
    <location id="gpu_name">
      <stateAttribute type="constant" value="gpu_names"/>
      <stateAttribute type="eventField" value="context.pid"/>
      <stateAttribute type="eventField" value="gpu_id"/>
    </location>
    <location id="evictions">
      <stateAttribute type="location" value="gpu"/>
      <stateAttribute type="constant" value="Queue evictions"/>
    </location>
    <location id="ticks">
      <stateAttribute type="location" value="gpu"/>
      <stateAttribute type="eventName"/>
    </location>
    <location id="tick_end"><stateAttribute type="constant" value="tick_end"/></location>
    <mappingGroup id="evictions">
      <entry><stateValue type="long" value="0"/><stateValue type="string" value="evicted for a migration"/></entry>
      <entry><stateValue type="long" value="1"/><stateValue type="string" value="evicted to move host pages"/></entry>
      <entry><stateValue type="long" value="2"/><stateValue type="string" value="evicted to move a buffer"/></entry>
      <entry><stateValue type="long" value="3"/><stateValue type="string" value="evicted to suspend the GPU"/></entry>
      <entry><stateValue type="eventField" value="trigger"/><stateValue type="string" value="evicted"/></entry>
    </mappingGroup>
    <eventHandler eventName="process_start">
      <stateChange><stateAttribute type="location" value="process"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange><stateAttribute type="location" value="process"/><stateValue type="int" value="1" stack="push"/></stateChange>
    </eventHandler>
    <eventHandler eventName="process_end">
      <stateChange>
        <stateAttribute type="location" value="process"/>
        <stateValue type="null" stack="pop"/>
        <futureTime type="script" value="now + 1000"><stateValue id="now" type="eventField" value="timestamp"/></futureTime>
      </stateChange>
    </eventHandler>
    <!-- Before layout 4, an agent has no gpu_id, and that number stays the name of its row. -->
    <eventHandler eventName="agent">
      <stateChange>
        <if><condition operator="ne"><field name="gpu_id"/><stateValue type="null"/></condition></if>
        <then>
          <stateAttribute type="location" value="gpu_name"/>
          <stateValue type="script" value="String('GPU ' + gpu)"><stateValue id="gpu" type="eventField" value="host_gpu"/></stateValue>
        </then>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="kfd_queue_eviction|kfd_unmap|kfd_vm_fault|kfd_other">
      <stateChange>
        <stateAttribute type="location" value="gpu"/>
        <stateValue type="query"><stateAttribute type="location" value="gpu_name"/></stateValue>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="kfd_queue_eviction">
      <stateChange>
        <stateAttribute type="location" value="evictions"/>
        <stateValue type="eventField" value="trigger" mappingGroup="evictions" stack="push"/>
      </stateChange>
    </eventHandler>
    <!-- The line of a restore ends in R if it failed, and the driver will try again. -->
    <eventHandler eventName="kfd_queue_restore">
      <stateChange>
        <if>
          <condition operator="ne">
            <stateValue type="script" value="text.slice(-1)"><stateValue id="text" type="eventField" value="text"/></stateValue>
            <stateValue type="string" value="R"/>
          </condition>
        </if>
        <then><stateAttribute type="location" value="evictions"/><stateValue type="null" stack="pop"/></then>
      </stateChange>
    </eventHandler>
    <!-- These are drawn like marks. The view gives each text a colour of its own, which is too much for the frequent unmaps. -->
    <eventHandler eventName="kfd_unmap|kfd_vm_fault|kfd_other">
      <stateChange><stateAttribute type="location" value="tick_end"/><stateValue type="eventField" value="timestamp"/></stateChange>
      <stateChange><stateAttribute type="location" value="tick_end"/><stateValue type="long" value="1000" increment="true"/></stateChange>
      <stateChange><stateAttribute type="location" value="ticks"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange>
        <if><condition><stateValue type="eventName"/><stateValue type="string" value="kfd_unmap"/></condition></if>
        <then><stateAttribute type="location" value="ticks"/><stateValue type="string" value="unmap" stack="push"/></then>
        <else><stateAttribute type="location" value="ticks"/><stateValue type="eventField" value="text" stack="push"/></else>
      </stateChange>
      <stateChange>
        <stateAttribute type="location" value="ticks"/>
        <stateValue type="null" stack="pop"/>
        <futureTime type="query"><stateAttribute type="location" value="tick_end"/></futureTime>
      </stateChange>
    </eventHandler>
  </stateProvider>

  <timeGraphView id="rocprof_rs.kfd.graph">
    <head>
      <analysis id="rocprof_rs.kfd.pages"/>
      <analysis id="rocprof_rs.kfd.others"/>
      <label value="KFD events by process and GPU"/>
    </head>
    <entry path="processes/*">
      <entry path="1/*">
        <name type="self"/>
        <entry path="*">
          <entry path="*"><display type="self"/></entry>
        </entry>
      </entry>
    </entry>
  </timeGraphView>

  <!-- Memory. A series has a title because an XY chart has no tree. The GPU in it is the host's, as in `stats`. -->
  <stateProvider id="rocprof_rs.memory" version="1">
    <head>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="GPU memory"/>
    </head>
    <location id="process">
      <stateAttribute type="constant" value="processes"/>
      <stateAttribute type="eventField" value="context.pid"/>
    </location>
    <location id="host_gpu">
      <stateAttribute type="constant" value="host_gpus"/>
      <stateAttribute type="eventField" value="context.pid"/>
      <stateAttribute type="eventField" value="agent_id"/>
    </location>
    <location id="bytes">
      <stateAttribute type="location" value="process"/>
      <stateAttribute type="constant" value="1"/>
      <stateAttribute type="eventField" value="kind"/>
      <stateAttribute type="eventField" value="agent_id"/>
    </location>
    <location id="title">
      <stateAttribute type="location" value="bytes"/>
      <stateAttribute type="constant" value="title"/>
    </location>
    <eventHandler eventName="process_start">
      <stateChange><stateAttribute type="location" value="process"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange><stateAttribute type="location" value="process"/><stateValue type="int" value="1" stack="push"/></stateChange>
    </eventHandler>
    <eventHandler eventName="process_end">
      <stateChange>
        <stateAttribute type="location" value="process"/>
        <stateValue type="null" stack="pop"/>
        <futureTime type="script" value="now + 1000"><stateValue id="now" type="eventField" value="timestamp"/></futureTime>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="agent">
      <stateChange><stateAttribute type="location" value="host_gpu"/><stateValue type="eventField" value="host_gpu"/></stateChange>
    </eventHandler>
    <eventHandler eventName="memory_allocate|memory_free_failed">
      <stateChange><stateAttribute type="location" value="bytes"/><stateValue type="eventField" value="bytes" increment="true"/></stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="title"/><stateValue type="null"/></condition></if>
        <then>
          <stateAttribute type="location" value="title"/>
          <stateValue type="script" value="String((gpu === null ? kind + ' memory' : 'GPU ' + gpu) + ', process ' + pid)">
            <stateValue id="gpu" type="query"><stateAttribute type="location" value="host_gpu"/></stateValue>
            <stateValue id="kind" type="eventField" value="kind"/>
            <stateValue id="pid" type="eventField" value="context.pid"/>
          </stateValue>
        </then>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="memory_free">
      <stateChange>
        <stateAttribute type="location" value="bytes"/>
        <stateValue type="script" value="-bytes" forcedType="long" increment="true"><stateValue id="bytes" type="eventField" value="bytes"/></stateValue>
      </stateChange>
    </eventHandler>
  </stateProvider>

  <xyView id="rocprof_rs.memory.chart">
    <head>
      <analysis id="rocprof_rs.memory"/>
      <label value="Bytes in use"/>
    </head>
    <entry path="processes/*/1/*/*">
      <display type="self"/>
      <name type="constant" value="title"/>
    </entry>
  </xyView>

  <!-- Counters. The language has no loop, so each of the first 32 has a line for its title and one for its value. -->
  <stateProvider id="rocprof_rs.counters" version="1">
    <head>
      <traceType id="org.eclipse.linuxtools.tmf.ui.type.ctf"/>
      <label value="GPU counters"/>
    </head>
    <definedValue name="join" value="var lines = []; for (var i = 0; i &lt; Math.min(names.length, 32); i++) lines.push(names[i].getValue()); lines.join('\n')"/>
    <location id="host_gpus">
      <stateAttribute type="constant" value="host_gpus"/>
      <stateAttribute type="eventField" value="context.pid"/>
    </location>
    <location id="gpu">
      <stateAttribute type="eventName"/>
      <stateAttribute type="eventField" value="context.pid"/>
      <stateAttribute type="eventField" value="context._agent_id"/>
    </location>
    <location id="values">
      <stateAttribute type="location" value="gpu"/>
      <stateAttribute type="constant" value="1"/>
    </location>
    <location id="titles">
      <stateAttribute type="location" value="gpu"/>
      <stateAttribute type="constant" value="titles"/>
    </location>
    <location id="untitled"><stateAttribute type="constant" value="untitled"/></location>
    <eventHandler eventName="agent">
      <stateChange>
        <stateAttribute type="location" value="host_gpus"/><stateAttribute type="eventField" value="agent_id"/>
        <stateValue type="eventField" value="host_gpu"/>
      </stateChange>
    </eventHandler>
    <!-- The names are kept as the value of the attribute that is named after the events with their values. -->
    <eventHandler eventName="metrics_table">
      <stateChange>
        <if><condition><field name="kind"/><stateValue type="string" value="sample"/></condition></if>
        <then>
          <stateAttribute type="constant" value="metrics_sample"/>
          <stateValue type="script" value="$join"><stateValue id="names" type="eventField" value="metrics_names"/></stateValue>
        </then>
        <else>
          <stateAttribute type="constant" value="metrics_values"/>
          <stateValue type="script" value="$join"><stateValue id="names" type="eventField" value="metrics_names"/></stateValue>
        </else>
      </stateChange>
    </eventHandler>
    <eventHandler eventName="metrics_values|metrics_sample">
      <!-- This clears the last values, so that none stands in for one that is missing now. -->
      <stateChange><stateAttribute type="location" value="gpu"/><stateValue type="null" stack="pop"/></stateChange>
      <stateChange><stateAttribute type="location" value="gpu"/><stateValue type="int" value="1" stack="push"/></stateChange>
      <!-- Scripts are slow, so only a GPU's first event sets titles. The chart takes the first that a series ever had. -->
      <stateChange>
        <if><condition><stateAttribute type="location" value="titles"/><stateValue type="null"/></condition></if>
        <then><stateAttribute type="location" value="untitled"/><stateValue type="eventField" value="count"/></then>
        <else><stateAttribute type="location" value="untitled"/><stateValue type="long" value="0"/></else>
      </stateChange>
      <stateChange>
        <if><condition><stateAttribute type="location" value="titles"/><stateValue type="null"/></condition></if>
        <then>
          <stateAttribute type="location" value="titles"/>
          <stateValue type="script" value="names.replace(/$/gm, ', GPU ' + (gpu === null ? agent : gpu) + ', process ' + pid)">
            <stateValue id="names" type="query"><stateAttribute type="eventName"/></stateValue>
            <stateValue id="gpu" type="query"><stateAttribute type="location" value="host_gpus"/><stateAttribute type="eventField" value="context._agent_id"/></stateValue>
            <stateValue id="agent" type="eventField" value="context._agent_id"/>
            <stateValue id="pid" type="eventField" value="context.pid"/>
          </stateValue>
        </then>
      </stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="0"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="0"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[0]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="1"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="1"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[1]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="2"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="2"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[2]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="3"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="3"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[3]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="4"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="4"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[4]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="5"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="5"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[5]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="6"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="6"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[6]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="7"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="7"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[7]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="8"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="8"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[8]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="9"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="9"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[9]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="10"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="10"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[10]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="11"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="11"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[11]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="12"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="12"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[12]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="13"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="13"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[13]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="14"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="14"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[14]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="15"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="15"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[15]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="16"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="16"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[16]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="17"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="17"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[17]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="18"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="18"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[18]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="19"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="19"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[19]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="20"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="20"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[20]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="21"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="21"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[21]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="22"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="22"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[22]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="23"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="23"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[23]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="24"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="24"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[24]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="25"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="25"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[25]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="26"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="26"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[26]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="27"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="27"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[27]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="28"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="28"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[28]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="29"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="29"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[29]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="30"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="30"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[30]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <stateChange><if><condition operator="gt"><stateAttribute type="location" value="untitled"/><stateValue type="long" value="31"/></condition></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="31"/><stateAttribute type="constant" value="title"/><stateValue type="script" value="titles.split('\n')[31]"><stateValue id="titles" type="query"><stateAttribute type="location" value="titles"/></stateValue></stateValue></then></stateChange>
      <!-- These compare texts. An absent value is "null" and a NaN is read as "Infinity", while a number sorts before "A". -->
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[0]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[0]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="0"/><stateValue type="eventField" value="metrics.metrics[0]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[1]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[1]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="1"/><stateValue type="eventField" value="metrics.metrics[1]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[2]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[2]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="2"/><stateValue type="eventField" value="metrics.metrics[2]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[3]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[3]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="3"/><stateValue type="eventField" value="metrics.metrics[3]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[4]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[4]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="4"/><stateValue type="eventField" value="metrics.metrics[4]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[5]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[5]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="5"/><stateValue type="eventField" value="metrics.metrics[5]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[6]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[6]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="6"/><stateValue type="eventField" value="metrics.metrics[6]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[7]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[7]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="7"/><stateValue type="eventField" value="metrics.metrics[7]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[8]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[8]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="8"/><stateValue type="eventField" value="metrics.metrics[8]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[9]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[9]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="9"/><stateValue type="eventField" value="metrics.metrics[9]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[10]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[10]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="10"/><stateValue type="eventField" value="metrics.metrics[10]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[11]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[11]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="11"/><stateValue type="eventField" value="metrics.metrics[11]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[12]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[12]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="12"/><stateValue type="eventField" value="metrics.metrics[12]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[13]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[13]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="13"/><stateValue type="eventField" value="metrics.metrics[13]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[14]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[14]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="14"/><stateValue type="eventField" value="metrics.metrics[14]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[15]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[15]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="15"/><stateValue type="eventField" value="metrics.metrics[15]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[16]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[16]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="16"/><stateValue type="eventField" value="metrics.metrics[16]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[17]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[17]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="17"/><stateValue type="eventField" value="metrics.metrics[17]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[18]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[18]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="18"/><stateValue type="eventField" value="metrics.metrics[18]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[19]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[19]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="19"/><stateValue type="eventField" value="metrics.metrics[19]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[20]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[20]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="20"/><stateValue type="eventField" value="metrics.metrics[20]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[21]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[21]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="21"/><stateValue type="eventField" value="metrics.metrics[21]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[22]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[22]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="22"/><stateValue type="eventField" value="metrics.metrics[22]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[23]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[23]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="23"/><stateValue type="eventField" value="metrics.metrics[23]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[24]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[24]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="24"/><stateValue type="eventField" value="metrics.metrics[24]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[25]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[25]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="25"/><stateValue type="eventField" value="metrics.metrics[25]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[26]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[26]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="26"/><stateValue type="eventField" value="metrics.metrics[26]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[27]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[27]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="27"/><stateValue type="eventField" value="metrics.metrics[27]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[28]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[28]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="28"/><stateValue type="eventField" value="metrics.metrics[28]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[29]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[29]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="29"/><stateValue type="eventField" value="metrics.metrics[29]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[30]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[30]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="30"/><stateValue type="eventField" value="metrics.metrics[30]"/></then></stateChange>
      <stateChange><if><and><condition operator="lt"><field name="metrics.metrics[31]"/><stateValue type="string" value="A"/></condition><condition operator="ne"><field name="metrics.metrics[31]"/><stateValue type="string" value="-Infinity"/></condition></and></if><then><stateAttribute type="location" value="values"/><stateAttribute type="constant" value="31"/><stateValue type="eventField" value="metrics.metrics[31]"/></then></stateChange>
    </eventHandler>
  </stateProvider>

  <xyView id="rocprof_rs.counters.chart">
    <head>
      <analysis id="rocprof_rs.counters"/>
      <label value="Counter values"/>
    </head>
    <entry path="metrics_*/*/*/1/*">
      <display type="self"/>
      <name type="constant" value="title"/>
    </entry>
  </xyView>

  <xyView id="rocprof_rs.counters.growth">
    <head>
      <analysis id="rocprof_rs.counters"/>
      <label value="Growth of sampled counters"/>
    </head>
    <entry path="metrics_sample/*/*/1/*" displayType="delta">
      <display type="self"/>
      <name type="constant" value="title"/>
    </entry>
  </xyView>
</tmfxml>
