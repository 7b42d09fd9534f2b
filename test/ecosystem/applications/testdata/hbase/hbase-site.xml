<configuration>
  <property><name>hbase.zookeeper.quorum</name><value>${site.zookeeper}</value></property>
  <property><name>zookeeper.session.timeout</name><value>${site.sessionMillis}</value></property>
  <property><name>hbase.client.registry.impl</name><value>org.apache.hadoop.hbase.client.ZKConnectionRegistry</value></property>
  <property><name>hbase.cluster.distributed</name><value>true</value></property>

  <!-- The local file system stands in for HDFS. -->
  <property><name>hbase.rootdir</name><value>file://${site.sharedDir}/hbase</value></property>
  <property><name>hadoop.tmp.dir</name><value>${java.io.tmpdir}/hadoop</value></property>
  <property><name>hbase.unsafe.stream.capability.enforce</name><value>false</value></property>
  <property><name>hbase.wal.provider</name><value>filesystem</value></property>

  <!-- Each server has one port, on loopback. -->
  <property><name>hbase.master.hostname</name><value>localhost</value></property>
  <property><name>hbase.master.ipc.address</name><value>127.0.0.1</value></property>
  <property><name>hbase.master.port</name><value>${site.port}</value></property>
  <property><name>hbase.master.info.port</name><value>-1</value></property>
  <property><name>hbase.unsafe.regionserver.hostname</name><value>localhost</value></property>
  <property><name>hbase.regionserver.ipc.address</name><value>127.0.0.1</value></property>
  <property><name>hbase.regionserver.port</name><value>${site.port}</value></property>
  <property><name>hbase.regionserver.info.port</name><value>-1</value></property>

  <!-- The test takes any move of a region for a failover. -->
  <property><name>hbase.balancer.period</name><value>86400000</value></property>
  <!-- The test repeats a command that fails, and sooner than the client's growing pauses would. -->
  <property><name>hbase.client.retries.number</name><value>6</value></property>
  <property><name>hbase.client.serverside.retries.multiplier</name><value>10</value></property>
</configuration>
