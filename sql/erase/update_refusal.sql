update loads set refusal = $refusal, reading = $metadata where load_id = $load_id;
