<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>zooid</groupId>
  <artifactId>hbase</artifactId>
  <version>1</version>
  <dependencies>
    <!-- This logger comes first, so that it wins over any that the application brings. -->
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>2.6.4-hadoop3</version></dependency>
  </dependencies>
</project>
