<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>zooid</groupId>
  <artifactId>bookkeeper</artifactId>
  <version>1</version>
  <dependencies>
    <!-- This logger comes first, so that it wins over any that the application brings. -->
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.apache.bookkeeper</groupId><artifactId>bookkeeper-server</artifactId><version>4.17.3</version></dependency>
  </dependencies>
</project>
