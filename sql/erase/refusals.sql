select load_id, refusal, reading from loads where refusal is not null;
