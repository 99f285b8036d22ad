import * as z from "zod";

const deliverySchema = z.object({
  message: z.object({
    data: z.string().nullish(),
    attributes: z.record(z.string(), z.string()).nullish(),
    messageId: z.string(),
    publishTime: z.iso.datetime({ offset: true }),
  }),
});

export interface PubSubMessage {
  id: string;
  data: Uint8Array;
  attributes: Record<string, string>;
  publishedAt: string;
}

/** The Pub/Sub message in a CloudEvent's data. Google writes this envelope, so a fault in it is not the sender's. */
export function messageIn(delivery: unknown): PubSubMessage {
  const { data, attributes, messageId, publishTime } = deliverySchema.parse(delivery).message;
  return {
    id: messageId,
    data: Buffer.from(data ?? "", "base64"),
    attributes: attributes ?? {},
    // Google writes up to nine decimals, and times are compared as text.
    publishedAt: new Date(publishTime).toISOString(),
  };
}
