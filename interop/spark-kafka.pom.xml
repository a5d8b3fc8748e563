<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars with which Spark reads Kafka, for the benchmarks. Nothing is built. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakeweir</groupId>
  <artifactId>spark-kafka</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql-kafka-0-10_2.13</artifactId>
      <version>4.1.1</version>
    </dependency>
  </dependencies>
</project>
