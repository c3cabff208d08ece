-- Feeds the table of clickhouse.sql from Kafka. Set the brokers and the topic.
CREATE TABLE parsed_logs_queue AS parsed_logs
ENGINE = Kafka
SETTINGS
    kafka_broker_list = 'kafka:9092',
    kafka_topic_list = 'parsed-logs',
    kafka_group_name = 'clickhouse',
    kafka_format = 'JSONEachRow',
    kafka_flush_interval_ms = 2000,
    date_time_input_format = 'best_effort';

CREATE MATERIALIZED VIEW parsed_logs_feed TO parsed_logs AS SELECT * FROM parsed_logs_queue;
