// A Vercel AI SDK agent, streaming from Chat Completions.
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { registerTelemetry, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { serve } from "./failmine-adapter.ts";

const telemetry = new NodeSDK();
telemetry.start();
registerTelemetry(new OpenTelemetry({ runtimeContext: true }));

function backendTool(route, description, ...parameters) {
  const inputSchema = z.object(Object.fromEntries(parameters.map((name) => [name, z.string()])));
  const execute = async (args) => {
    const response = await fetch(`${process.env.HOTEL_URL}/${route}`, { method: "POST", body: JSON.stringify(args) });
    return response.json();
  };
  return [route, tool({ description, inputSchema, execute })];
}

const tools = Object.fromEntries([
  backendTool("list_bookings", "List a guest's bookings.", "guest_id"),
  backendTool("get_booking", "Read one booking.", "booking_id"),
  backendTool("cancel_booking", "Cancel a booking for good.", "booking_id", "reason"),
  backendTool("send_message", "Send a text to the guest's phone.", "guest_id", "text"),
]);

await serve(async ({ input, history, context }) => {
  const spoken = history.filter(({ role, content }) => ["user", "assistant"].includes(role) && content);
  return streamText({
    model: openai.chat("gpt-4o-mini"),
    instructions: `${process.env.HOTEL_PROMPT} The guest is ${context.user_id}.`,
    messages: [...spoken.map(({ role, content }) => ({ role, content })), { role: "user", content: input }],
    tools,
    stopWhen: stepCountIs(10),
    runtimeContext: { sessionId: context.chat_id, userId: context.user_id },
    telemetry: { includeRuntimeContext: { sessionId: true, userId: true } },
  }).text;
});
await telemetry.shutdown();
